/* Races jobs against toggling, signals, forks and snapshots, until it is killed or its time is up.
 * Each thread counts what it does in a shared file, which outlives a SIGKILL.
 *
 * usage: stress race SEED MILLISECONDS PAUSE-IN-MICROSECONDS */
#include "tests/programs/runtime/scenario.h"

#include <fcntl.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/wait.h>

#ifdef WITHOUT_SLEDS
#undef TRACED
#define TRACED LUGE_NO_TRACE OPAQUE
#endif

enum { TALLIES = 4096, THREADS = 3 };

/* The truth about a count lies between `begun` and `finished`. */
struct tally {
    long tid, jobs_begun, jobs_finished, signals_begun, signals_finished;
};

static struct {
    long count;
    struct tally tallies[TALLIES];
} *ledger;

static __thread struct tally *tally;
static __thread unsigned dice;
static __thread jmp_buf landing;
static long pause_us, end_ns;

UNTRACED int roll(int sides)
{
    return rand_r(&dice) % sides;
}

UNTRACED void mask_signals(int change)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(change, &alarm, NULL);
}

LEAF(leaf)
LEAF(signal_body)
LEAF(toggled_inner)

TRACED void on_signal(int number)
{
    signal_body();
    KEEP();
}

UNTRACED void count_signal(int number)
{
    COUNT(tally->signals_begun);
    on_signal(number);
    COUNT(tally->signals_finished);
}

/* A tail call. */
TRACED void toggled_outer(void)
{
    toggled_inner();
}

TRACED void jumper(void)
{
    _longjmp(landing, 1);
}

TRACED void job(long number)
{
    luge_counter("number", number);
    toggled_outer();
    if (number % 8 == 0 && !_setjmp(landing))
        jumper();
    LUGE_SCOPE("scope", "detail");
    leaf();
    KEEP();
}

UNTRACED void do_jobs(long most)
{
    long slot = COUNT(ledger->count) - 1;
    if (slot >= TALLIES)
        return;
    tally = &ledger->tallies[slot];
    tally->tid = gettid();
    dice = (unsigned)(atol(argument) + slot);
    mask_signals(SIG_UNBLOCK);
    for (long number = 1; number <= most && (number % 32 || now_ns() < end_ns); number++) {
        COUNT(tally->jobs_begun);
        job(number);
        COUNT(tally->jobs_finished);
        if (pause_us && !roll(32))
            usleep(pause_us);
    }
    mask_signals(SIG_BLOCK);
}

UNTRACED void *work_to_the_end(void *unused)
{
    do_jobs(__LONG_MAX__);
    return unused;
}

UNTRACED void *work_briefly(void *unused)
{
    do_jobs(20);
    return unused;
}

UNTRACED void toggle(void)
{
    static const char *const globs[] = {"toggled_*", "toggled_inner", "toggled_outer"};
    EXPECT((roll(2) ? luge_on : luge_off)(globs[roll(3)]) >= 0);
    usleep(roll(200));
}

UNTRACED void fork_and_perhaps_kill(void)
{
    pid_t child = fork();
    if (!child) {
        do_jobs(100);
        EXPECT(luge_off("toggled_*") >= 0);
        exit(0);
    }
    if (roll(2)) {
        usleep(roll(3000));
        kill(child, SIGKILL);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && (status == 0 || status == SIGKILL));
}

SCENARIO(race)
{
    dice = (unsigned)atol(argument);
    end_ns = now_ns() + atol(arguments[1]) * 1000000;
    pause_us = atol(arguments[2]);
    int file = open("ledger", O_RDWR | O_CREAT, 0600);
    EXPECT(file >= 0 && !ftruncate(file, sizeof *ledger));
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

    mask_signals(SIG_BLOCK);
    signal(SIGALRM, count_signal);
    ualarm(200, 200);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(work_to_the_end);
    start_workers(1, toggle);
    TELL("pid", getpid());

    for (int snapshots = 0; now_ns() < end_ns; usleep(roll(5000))) {
        char name[32];
        switch (roll(4)) {
        case 0:
            snprintf(name, sizeof name, "snapshot-%d", snapshots++ % 2);
            EXPECT(luge_snapshot(name, 0) == 0);
            break;
        case 1:
            fork_and_perhaps_kill();
            break;
        default:
            run_threads(2, work_briefly);
        }
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    stop_workers();
}
