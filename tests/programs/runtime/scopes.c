/* Scopes, marks and counters. It is built with sleds and without. */
#include "scenario.h"

LEAF(work)

TRACED void compile(const char *file)
{
    LUGE_SCOPE("Frontend", file);
    work();
    {
        LUGE_SCOPE("Parse", NULL);
        LUGE_SCOPE("Lex", "");
        luge_mark("token", "if");
    }
    luge_counter("bytes", (int64_t)strlen(file) - 4);
}

SCENARIO(compiles)
{
    luge_begin("Build", "all");
    compile("a.c");
    compile("long.c");
    luge_mark("done", NULL);
    luge_end();
}

SCENARIO(reuses_its_buffers)
{
    char name[32], detail[32];
    for (int i = 0; i < atoi(argument); i++) {
        snprintf(name, sizeof name, "name %d", i);
        snprintf(detail, sizeof detail, "detail %d", i);
        luge_begin(name, detail);
        memset(detail, 0, sizeof detail);
        luge_end();
    }
}

SCENARIO(odd_text)
{
    LUGE_SCOPE(argument, argument);
    luge_mark(argument, argument);
    luge_counter(argument, INT64_MIN);
}

SCENARIO(huge_detail)
{
    static char detail[1 << 22];
    memset(detail, 'x', sizeof detail - 1);
    luge_begin("huge", detail);
    work();
    luge_end();
    work();
}

TRACED void opens(void)
{
    luge_begin("transaction", NULL);
}

TRACED void closes(void)
{
    luge_end();
}

/* As the constructor and the destructor of a timer class do. */
TRACED void uses_helpers(void)
{
    opens();
    work();
    closes();
    work();
}

SCENARIO(begins_and_ends_in_helpers)
{
    LUGE_SCOPE("outer", NULL);
    uses_helpers();
    luge_mark("inside", NULL);
}

TRACED void ends_too_often(void)
{
    luge_end();
    work();
}

SCENARIO(unbalanced)
{
    luge_end();
    ends_too_often();
    luge_begin("left open", NULL);
    work();
}

SCENARIO(open_across_the_start)
{
    luge_begin("before", NULL);
    EXPECT(luge_start(NULL) == 0);
    luge_begin("during", NULL);
    luge_end();
    luge_end();
    work();
}

UNTRACED void *serve(void *unused)
{
    char name[32];
    for (int i = 0; i < 500; i++) {
        snprintf(name, sizeof name, "kind %d", i);
        LUGE_SCOPE(name, name);
    }
    return unused;
}

SCENARIO(threads_share_names)
{
    run_threads(4, serve);
}

SCENARIO(quick_and_slow)
{
    REPEAT(100) {
        LUGE_SCOPE("quick", "dropped");
    }
    LUGE_SCOPE("slow", "kept");
    usleep(30000);
}

SCENARIO(outlasts_the_ring)
{
    LUGE_SCOPE("long", "detail");
    REPEAT(100000) {
        LUGE_SCOPE("short", "some detail");
    }
}

/* Spans end in a seeded random order, some of them twice. A counter tells when each did. */
SCENARIO(spans_overlap)
{
    enum { OPEN = 20 };
    luge_span spans[OPEN] = {0};
    long numbers[OPEN] = {0};
    unsigned seed = 1;
    for (long number = 1; number <= 500; number++) {
        int i = rand_r(&seed) % OPEN;
        luge_span ended = spans[i];
        char detail[32];
        luge_counter("ending", numbers[i]);
        luge_span_end(ended);
        snprintf(detail, sizeof detail, "%ld", numbers[i] = number);
        spans[i] = luge_span_begin("job", detail);
        luge_span_end(ended);
        luge_span_end(~ended);
    }
    usleep(1000);
}

SCENARIO(spans_outlive_their_recording)
{
    EXPECT(!luge_span_begin("unrecorded", NULL));
    EXPECT(!luge_start("output=first.xray"));
    luge_span old = luge_span_begin("old", NULL);
    EXPECT(!luge_stop() && !luge_start(NULL));
    luge_span inherited = luge_span_begin("inherited", NULL);
    luge_span_end(old);
    pid_t child = fork();
    if (!child) {
        luge_span own = luge_span_begin("child", NULL);
        luge_span_end(inherited);
        usleep(5000);
        luge_span_end(own);
        exit(0);
    }
    await(child);
    luge_span_end(inherited);
}

SCENARIO(one_slow_span)
{
    luge_span_end(luge_span_begin("job", "quick"));
    LUGE_SPAN("job", "slow");
    usleep(300000);
}
