/* Tail calls of every kind: direct, indirect, conditional, endless, and into untraced code. */
#include "../scenario.h"

#include <setjmp.h>
#include <sys/time.h>

TRACED int landing(int x)
{
    KEEP();
    return x + 1;
}

LUGE_NO_TRACE OPAQUE int plain(int x)
{
    KEEP();
    return x + 2;
}

int (*volatile pointer)(int) = landing;

TRACED int direct(int x)
{
    return landing(x);
}

TRACED int indirect(int x)
{
    return pointer(x);
}

TRACED int to_plain(int x)
{
    return plain(x);
}

/* At -Os on x86-64, clang 14 puts the sled between the comparison and a conditional jump. */
TRACED int maybe(int x)
{
    return x & 1 ? landing(x) : 0;
}

TRACED int either(int x)
{
    return x < 3 ? landing(x) : plain(x);
}

TRACED int root(void)
{
    int sum = 0;
    for (int i = 0; i < 10; i++)
        sum += direct(i) + indirect(i) + to_plain(i) + maybe(i) + either(i);
    return sum;
}

SCENARIO(jumps)
{
    TELL("sum", root());
}

/* The call that follows the jump not taken is still inside this function. */
TRACED int jump_or_call(int x)
{
    if (x & 1)
        return plain(x);
    return landing(x) * 3;
}

SCENARIO(jump_not_taken)
{
    int sum = 0;
    for (int i = 0; i < 10; i++)
        sum += jump_or_call(i);
    TELL("sum", sum);
}

/* One place calls them all, so each has the same return address. */
int (*volatile turns[])(int) = {to_plain, to_plain, landing, direct, landing};

SCENARIO(siblings)
{
    for (volatile int i = 0; i < 50; i++)
        turns[i % 5](i);
}

struct table {
    long before[40];
    int (*entries[2])(const struct table *, long);
};

TRACED int entry(const struct table *table, long index)
{
    KEEP();
    return !table + (int)index;
}

TRACED int by_member(const struct table *table, long index)
{
    return table->entries[1](table, index);
}

TRACED int by_index(const struct table *table, long index)
{
    return table->entries[index](table, index);
}

TRACED int by_fifth_argument(int a, int b, int c, int d, int (*function)(int, int, int, int))
{
    return function(a, b, c, d);
}

TRACED int add(int a, int b, int c, int d)
{
    KEEP();
    return a + b + c + d;
}

SCENARIO(operands)
{
    static const struct table table = {{0}, {entry, entry}};
    volatile int one = 1;
    int (*volatile adder)(int, int, int, int) = add;
    EXPECT(by_member(UNKNOWN(&table), one) + by_index(UNKNOWN(&table), one) == 2);
    EXPECT(by_fifth_argument(one, one, one, one, adder) == 4);
}

/* A threaded interpreter. */
static int (*volatile operations[3])(long);

TRACED int halt(long left)
{
    KEEP();
    return (int)left;
}

TRACED int even(long left)
{
    return operations[left ? 1 : 2](left - 1);
}

TRACED int odd(long left)
{
    return operations[left ? 0 : 2](left - 1);
}

SCENARIO(endless)
{
    operations[0] = even, operations[1] = odd, operations[2] = halt;
    EXPECT(even(strtol(argument, NULL, 10)) == -1);
    landing(0);
}

TRACED void query(int slow)
{
    if (slow)
        usleep(60000);
    KEEP();
}

TRACED void dispatch(int slow)
{
    query(slow);
}

TRACED void handle(int slow)
{
    sem_post(&workers.started);
    dispatch(slow);
}

TRACED int nap(int slow)
{
    return usleep(slow ? 60000 : 0);
}

SCENARIO(requests)
{
    for (int i = 0; i < 20; i++)
        handle(i == 10);
    nap(!given("quick"));
    if (given("wait")) {
        TELL("ready", 1);
        getchar();
    }
}

SCENARIO(switched)
{
    EXPECT(!luge_start("output=luge.xray off"));
    luge_off("*");
    luge_on("handle");
    handle(0);
    luge_off("query");
    handle(0);
    luge_off("handle");
    dispatch(0);
    EXPECT(!luge_stop());
}

static jmp_buf landing_place;

TRACED void escape(void)
{
    _longjmp(landing_place, 1);
}

static void (*volatile escaper)(void) = escape;

TRACED void to_escape(void)
{
    escaper();
}

SCENARIO(left)
{
    for (volatile int i = 0; i < 3; i++)
        if (!_setjmp(landing_place))
            to_escape();
    landing(0);
}

TRACED void open_scope(void)
{
    luge_begin("scope", "detail");
    KEEP();
}

TRACED void to_open_scope(void)
{
    open_scope();
}

SCENARIO(scope_of_a_helper)
{
    to_open_scope();
    landing(0);
    luge_end();
}

/* Fills the ring many times over, below calls that have jumped. */
TRACED int fill(int depth);

TRACED int to_fill(int depth)
{
    return fill(depth);
}

TRACED int fill(int depth)
{
    if (depth) {
        to_fill(depth - 1);
    } else {
        REPEAT(100000)
            direct((int)left_);
    }
    KEEP();
    return depth;
}

SCENARIO(wrapped)
{
    to_fill((int)strtol(argument, NULL, 10));
}

static int signals;

TRACED int in_handler(int x)
{
    return direct(x);
}

UNTRACED void on_signal(int number)
{
    in_handler(number);
    COUNT(signals);
}

TRACED int outer(int x)
{
    return direct(x);
}

SCENARIO(interrupted)
{
    long calls = 0;
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; READ(signals) < 200 && calls < 30000; calls++)
        outer((int)calls);
    signal(SIGALRM, SIG_IGN);
    TELL("calls", calls);
    TELL("signals", signals);
}

UNTRACED void jump_and_call(void)
{
    static __thread int turn;
    turns[3 + turn++ % 2](0);
    outer(turn);
    usleep(turn % 64 ? 0 : 1);
}

SCENARIO(toggled)
{
    static const char *const names[] = {"landing", "direct", "outer"};
    start_workers(2, jump_and_call);
    for (int i = 0; i < 300; i++)
        (i / 3 % 2 ? luge_on : luge_off)(names[i % 3]);
    stop_workers();
}

#ifdef __clang__
__attribute__((xray_always_instrument, xray_log_args(1))) TRACED int logged(long x)
{
    KEEP();
    return (int)x;
}

TRACED int to_logged(long x)
{
    return logged(x + 1);
}

SCENARIO(logged_argument)
{
    EXPECT(to_logged(strtol(argument, NULL, 10)));
}
#endif
