/* Hot, short functions, for `fast` and the budget. */
#include "../runtime/scenario.h"

#include <sys/time.h>

LEAF(leaf)
LEAF(other_leaf)

static volatile long sink;

TRACED void jumps(void)
{
    KEEP();
    leaf();
}

TRACED void descends(long depth)
{
    if (depth)
        descends(depth - 1);
    else
        jumps();
    KEEP();
}

/* Too large for the next call to count as near. */
TRACED void has_large_frame(void)
{
    volatile unsigned char room[8000];
    room[0] = 0;
    other_leaf();
    sink = room[0];
}

TRACED void on_tick(int number)
{
    COUNT(sink);
    other_leaf();
    KEEP();
}

static long ticks;

UNTRACED void count_tick(int number)
{
    COUNT(ticks);
    on_tick(number);
    KEEP();
}

TRACED void round_of_calls(void)
{
    REPEAT(100) {
        descends(2);
        has_large_frame();
    }
    KEEP();
}

UNTRACED void *make_rounds(void *unused)
{
    REPEAT(atol(argument))
        round_of_calls();
    return unused;
}

SCENARIO(rounds)
{
    if (given("signals")) {
        signal(SIGALRM, count_tick);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    }
    run_threads(2, make_rounds);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    TELL("ticks", READ(ticks));
}

/* The child goes on from the parent's state, in a process that ran none of fork's handlers. */
SCENARIO(forks_bare)
{
    make_rounds(NULL);
    pid_t child = _Fork();
    make_rounds(NULL);
    if (!child)
        _exit(0);
    await(child);
}

/* It is also built without Luge. */
#pragma weak luge_on
#pragma weak luge_off

SCENARIO(toggles)
{
    start_workers(2, round_of_calls);
    REPEAT(30) {
        usleep(2000);
        EXPECT(luge_off("descends") >= 0 && luge_off("*leaf") >= 0);
        usleep(300);
        EXPECT(luge_on(NULL) >= 0);
    }
    stop_workers();
}

TRACED void slow_at_times(bool is_slow)
{
    if (is_slow)
        usleep(20000);
    KEEP();
}

SCENARIO(stalls)
{
    REPEAT(8) {
        REPEAT(50000) {
            leaf();
            slow_at_times(left_ == 1000);
        }
    }
}

SCENARIO(sleeps_between)
{
    REPEAT(40) {
        REPEAT(50000)
            leaf();
        usleep(3000);
    }
}

TRACED void element(void)
{
    sink++;
}

TRACED void walk_list(long length)
{
    if (length < 0)
        usleep((useconds_t)-length);
    REPEAT(length)
        element();
    KEEP();
}

TRACED void command(long length)
{
    walk_list(length);
    KEEP();
}

TRACED void request(long length)
{
    command(length);
    KEEP();
}

/* Small requests make the budget drop all that they call. Then come large ones. */
SCENARIO(rare_large_requests)
{
    REPEAT(5) {
        for (long end = now_ns() + 60000000; now_ns() < end;)
            REPEAT(1000)
                command(2);
        request(given("sleeps") ? -150000 : 100000000);
    }
}
