#include "fdr/base/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CALIBRATION_TICKS = 750000, SAMPLE_TRIES = 8, RATE_TOLERANCE_DIVISOR = 200 };

#define SOURCES "/sys/devices/system/clocksource/clocksource0/"

_Atomic int64_t ticks_correction;

uint64_t clock_ns(clockid_t clock)
{
    /* Not clock_gettime(), which programs and test tools replace with a clock of their own. */
    struct timespec now = {0};
    syscall(SYS_clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* The tightest of a few tries, since any one may be interrupted. */
static struct raw_instant instant_on(clockid_t clock)
{
    struct raw_instant best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t before = ticks_now();
        uint64_t ns = clock_ns(clock);
        uint64_t spread = ticks_now() - before;
        if (spread <= least) {
            least = spread;
            best = (struct raw_instant){before + spread / 2, ns};
        }
    }
    return best;
}

struct raw_instant raw_instant_now(void)
{
    return instant_on(CLOCK_MONOTONIC_RAW);
}

struct fdr_clock_block fdr_clock_sample(void)
{
    struct raw_instant wall = instant_on(CLOCK_REALTIME);
    return (struct fdr_clock_block){wall.ticks, wall.ns, clock_ns(CLOCK_MONOTONIC)};
}

static bool lists_counter(const char *path, char *names, size_t room)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, names + 1, room - 2);
    if (fd >= 0)
        close(fd);
    names[0] = ' ';
    names[size > 0 ? size + 1 : 1] = '\0';
    return size <= 0 || strstr(names, " tsc");
}

/* A virtual machine may prefer its host's clock to a counter that is sound, and still offers that.
 * Where the kernel says nothing, the counter is used. */
void clock_choose_source(void)
{
    char names[256];
    if (!TICKS_MAY_BE_UNSTABLE || lists_counter(SOURCES "current_clocksource", names, sizeof names))
        return;
    bool is_hosts = strstr(names, "kvm") || strstr(names, "xen") || strstr(names, "hyperv");
    if (!is_hosts || !lists_counter(SOURCES "available_clocksource", names, sizeof names))
        ticks_correction = TICKS_FROM_KERNEL;
}

static uint64_t stated_rate(void)
{
    return ticks_correction == TICKS_FROM_KERNEL ? NS_PER_SECOND : ticks_stated_rate();
}

static uint64_t rate_since(const struct fdr_clock *clock)
{
    struct raw_instant now = raw_instant_now();
    if (now.ns <= clock->origin_raw_ns)
        return 0;
    return scale(now.ticks - clock->origin.ticks, NS_PER_SECOND, now.ns - clock->origin_raw_ns);
}

struct fdr_clock fdr_clock_start(void)
{
    struct raw_instant start = raw_instant_now();
    struct fdr_clock clock = {{start.ticks, 0, 0}, stated_rate(), start.ns};
    struct fdr_clock_block wall = fdr_clock_sample();
    while (!clock.ticks_per_second && ticks_now() - start.ticks < CALIBRATION_TICKS)
        continue;
    if (!clock.ticks_per_second)
        clock.ticks_per_second = rate_since(&clock);
    /* A system call filter has refused the kernel's clock. */
    if (!clock.ticks_per_second)
        return clock;
    uint64_t ns = fdr_clock_ns(&clock, wall.ticks - start.ticks);
    clock.origin.realtime_ns = wall.realtime_ns - ns;
    clock.origin.monotonic_ns = wall.monotonic_ns - ns;
    return clock;
}

bool fdr_clock_refine(struct fdr_clock *clock)
{
    uint64_t rate = rate_since(clock), known = clock->ticks_per_second;
    if ((rate > known ? rate - known : known - rate) > known / RATE_TOLERANCE_DIVISOR)
        return false;
    if (!stated_rate())
        clock->ticks_per_second = rate;
    return true;
}

uint64_t fdr_event_cost_ps(const struct fdr_clock *clock)
{
    /* Beyond the clock: the trampoline, and the caches and predictors that it takes from others. */
    enum { READS = 100, BEYOND_CLOCK_PS = 4000 };
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t start = ticks_now(), end = start;
        for (int read = 0; read < READS; read++)
            end = ticks_now();
        least = end - start < least ? end - start : least;
    }
    return fdr_clock_ns(clock, least * (1000 / READS)) + BEYOND_CLOCK_PS;
}
