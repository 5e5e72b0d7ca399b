/* Programs for live control, triggers and the budget. */
#include "scenario.h"

#include <poll.h>

LEAF(work)
LEAF(parse)
LEAF(early_child)
LEAF(late_child)
LEAF(neighbour)

static long steps;

UNTRACED void step(void)
{
    neighbour();
    COUNT(steps);
    usleep(200);
}

/* For each character read: 'w' makes ten calls of each function, 'f' a flood, 'c' forks a child
 * that takes over, and 'x' execs the program anew. poll() is never restarted, so it shows any
 * interruption. */
SCENARIO(obeys)
{
    if (given("threads"))
        start_workers(2, step);
    TELL("pid", getpid());
    for (char order; poll(&(struct pollfd){.events = POLLIN}, 1, -1) == 1;) {
        if (read(0, &order, 1) != 1) {
            stop_workers();
            TELL("steps", steps);
            return;
        }
        REPEAT(order == 'w' ? 10 : 0) {
            work();
            parse();
        }
        REPEAT(order == 'f' ? 1000000 : 0)
            work();
        if (order == 'c' && fork())
            _exit(0);
        if (order == 'x')
            execv(*command_line, command_line);
        TELL("pid", getpid());
    }
    EXPECT(!"interrupted");
}

TRACED void handle_request(long ms)
{
    REPEAT(1000)
        early_child();
    usleep(ms * 1000);
    late_child();
}

TRACED void serve(void)
{
    for (char **ms = arguments; *ms; ms++)
        handle_request(atol(*ms));
}

SCENARIO(requests)
{
    start_workers(1, step);
    serve();
    stop_workers();
}

UNTRACED void flood(void)
{
    REPEAT(1000)
        neighbour();
}

SCENARIO(requests_in_a_flood)
{
    start_workers(2, flood);
    serve();
    usleep(100000);
    stop_workers();
}

/* Its early children fill far more than one buffer before it blocks. */
TRACED void big_request(void)
{
    REPEAT(40000)
        early_child();
    usleep(300000);
    late_child();
}

SCENARIO(big_request_in_a_flood)
{
    start_workers(2, flood);
    big_request();
    usleep(100000);
    stop_workers();
}

SCENARIO(slow_then_killed)
{
    serve();
    usleep(500000);
    raise(SIGKILL);
}

SCENARIO(slow_scope)
{
    for (int i = 0; i < 10; i++) {
        LUGE_SCOPE("query", i == 5 ? "the slow one" : "quick");
        work();
        usleep(i == 5 ? 200000 : 0);
    }
}

TRACED void throws_itself_out(void)
{
    usleep(200000);
    pthread_exit(NULL);
}

UNTRACED void *run_and_leave(void *unused)
{
    throws_itself_out();
    return unused;
}

SCENARIO(slow_and_abandoned)
{
    run_threads(1, run_and_leave);
}

LEAF(hot_first)
LEAF(hot_second)
LEAF(rare)

UNTRACED void spin_for(long ns, void (*hot)(void))
{
    for (long end = now_ns() + ns; now_ns() < end;)
        REPEAT(200)
            hot();
}

TRACED void round_of(void (*hot)(void))
{
    rare();
    spin_for(2000000, hot);
}

SCENARIO(two_phases)
{
    if (given("named"))
        luge_on("hot_first");
    REPEAT(150)
        round_of(hot_first);
    REPEAT(150)
        round_of(hot_second);
}

LEAF(warm)

/* Tracing warm() costs a few percent, and fills a window of samples within one scheduler tick. */
SCENARIO(hot_and_warm)
{
    REPEAT(300000) {
        warm();
        for (long end = now_ns() + 600; now_ns() < end;)
            REPEAT(10)
                hot_first();
    }
}

/* Hot at first, and then so rare that the budget can pay for it. */
SCENARIO(cools_down)
{
    REPEAT(100)
        round_of(hot_first);
    REPEAT(1500) {
        hot_first();
        usleep(2000);
    }
}
