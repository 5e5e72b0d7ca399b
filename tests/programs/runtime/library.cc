// Programs that use luge.h.
#include "scenario.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <xray/xray_interface.h>

LEAF(work)
LEAF(marker)
LEAF(parse_header)
LEAF(parse_body)

namespace shop
{
struct Cart {
    OPAQUE void add(int)
    {
        KEEP();
    }
};
} // namespace shop

UNTRACED void call_each()
{
    static volatile int item;
    work();
    parse_header();
    parse_body();
    shop::Cart().add(item);
}

SCENARIO(unasked)
{
    call_each();
    LUGE_SCOPE("scope", "detail");
    luge_mark("mark", nullptr);
    luge_counter("counter", 1);
}

SCENARIO(start_and_stop)
{
    marker();
    errno = EDOM;
    TELL("start", luge_start(*argument ? argument : nullptr));
    call_each();
    TELL("start_again", luge_start(nullptr));
    TELL("stop", luge_stop());
    EXPECT(errno == EDOM);
    marker();
}

SCENARIO(starts_or_goes_on)
{
    TELL("start", luge_start(argument));
    call_each();
}

SCENARIO(toggles)
{
    call_each();
    TELL("on", luge_on(argument));
    TELL("on_again", luge_on(argument));
    REPEAT(2)
        call_each();
    TELL("off", luge_off(argument));
    TELL("off_again", luge_off(argument));
    call_each();
}

SCENARIO(all_on)
{
    TELL("on", luge_on(nullptr));
    call_each();
    TELL("off", luge_off(nullptr));
    call_each();
}

TRACED void switches(int (*toggle)(const char *))
{
    toggle("switches");
    work();
}

SCENARIO(toggles_in_mid_call)
{
    switches(UNKNOWN(luge_off));
    marker();
    switches(UNKNOWN(luge_on));
    marker();
}

TRACED void descend(int depth, void (*bottom)())
{
    if (depth)
        descend(depth - 1, bottom);
    else if (bottom)
        bottom();
    KEEP();
}

static long exits_handled;

UNTRACED void count_exits(int32_t, XRayEntryType kind)
{
    exits_handled += kind == EXIT;
}

UNTRACED void descend_while_off()
{
    luge_off("descend");
    descend(5, nullptr);
    descend(5, work);
    __xray_set_handler(count_exits);
    descend(5, nullptr);
    __xray_remove_handler();
    TELL("exits_handled", exits_handled);
    luge_on("descend");
    descend(0, marker);
    luge_off("descend");
    descend(5, nullptr);
}

SCENARIO(toggles_in_a_recursion)
{
    descend(1, descend_while_off);
    marker();
}

TRACED long inner(long x)
{
    KEEP();
    return 3 * x;
}

TRACED long outer(long x)
{
    return inner(x) + 1;
}

UNTRACED void compute()
{
    for (long i = 0; i < 100; i++)
        EXPECT(outer(i) == 3 * i + 1);
}

SCENARIO(toggles_while_threads_run)
{
    start_workers(3, compute);
    for (long end = now_ns() + 300000000; now_ns() < end;)
        EXPECT(luge_off(*argument ? argument : nullptr) > 0 && luge_on(nullptr) > 0);
    stop_workers();
    compute();
}

TRACED void session()
{
    REPEAT(10)
        parse_header();
    usleep(100);
    uint64_t since = luge_now();
    REPEAT(20)
        parse_body();
    EXPECT(luge_snapshot("recent.xray", since) == 0);
    EXPECT(luge_snapshot("all.xray", 0) == 0);
    work();
}

SCENARIO(snapshots)
{
    session();
}

static long steps;

UNTRACED void step()
{
    outer(1);
    COUNT(steps);
    usleep(1);
}

SCENARIO(snapshots_while_threads_run)
{
    start_workers(3, step);
    for (int i = 0; i < 5; i++) {
        char name[32];
        snprintf(name, sizeof name, "snapshot-%d.xray", i);
        marker();
        EXPECT(luge_snapshot(name, 0) == 0);
    }
    stop_workers();
    TELL("steps", steps);
}

UNTRACED void set_limit(int resource, rlim_t value)
{
    rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
    EXPECT(!setrlimit(resource, &limit));
}

// Makes the named obstacle, or takes it away. Logs go to the folder "out".
UNTRACED void obstruct(bool on)
{
    if (given("folder"))
        EXPECT(on ? !rename("out", "away") : !rename("away", "out"));
    if (given("file_size"))
        set_limit(RLIMIT_FSIZE, on ? 4096 : RLIM_INFINITY);
    if (given("memory"))
        set_limit(RLIMIT_AS, on ? status_of("VmSize:") << 10 : RLIM_INFINITY);
    if (given("descriptors"))
        set_limit(RLIMIT_NOFILE, on ? 3 : 1024);
    if (given("disk") && on) {
        FILE *file = fopen("out/filler", "w");
        EXPECT(file);
        while (putc(0, file) != EOF)
            continue;
        fclose(file);
    } else if (given("disk")) {
        unlink("out/filler");
    }
}

#define FAIL_THEN_RETRY(call) \
    do {                      \
        obstruct(true);       \
        TELL("first", call);  \
        obstruct(false);      \
        TELL("second", call); \
    } while (0)

SCENARIO(retries)
{
    const char *options = "output=out/luge.xray ring=1M";
    if (given("start"))
        FAIL_THEN_RETRY(luge_start(options));
    else
        EXPECT(luge_start(options) == 0);
    REPEAT(5000)
        work();
    if (given("snapshot"))
        FAIL_THEN_RETRY(luge_snapshot("out/snapshot.xray", 0));
    if (given("stop"))
        FAIL_THEN_RETRY(luge_stop());
}

SCENARIO(runs_into_an_obstacle)
{
    work();
    obstruct(true);
    REPEAT(100000)
        work();
    obstruct(false);
    marker();
}

UNTRACED void *start_and_stop_often(void *)
{
    REPEAT(atol(argument)) {
        luge_start("ring=1M");
        outer(1);
        luge_snapshot("snapshot.xray", 0);
        luge_stop();
    }
    return nullptr;
}

SCENARIO(threads_start_and_stop_at_once)
{
    run_threads(4, start_and_stop_often);
    EXPECT(luge_start("output=last.xray") == 0);
    outer(1);
}

SCENARIO(misuses)
{
    int ends[2];
    EXPECT(!pipe(ends) && !close(ends[0]) && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    luge_begin(nullptr, nullptr);
    luge_end();
    luge_mark(nullptr, nullptr);
    luge_counter(nullptr, 0);
    TELL("no_path", luge_snapshot(nullptr, 0));
    TELL("own_path", luge_snapshot("luge.xray", 0));
    TELL("no_glob", luge_on(""));
    TELL("future", luge_snapshot("future.xray", UINT64_MAX));
    work();
}
