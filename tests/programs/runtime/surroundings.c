/* What servers do around their calls, and code that is unusual to a tracer. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

LEAF(work)
LEAF(early)
LEAF(in_child)

TRACED int add_one(int number)
{
    return number + 1;
}

TRACED int add_two(int number)
{
    return number + 2;
}

/* Jumps through a table below the stack pointer. */
TRACED int dispatch(int index, int (*first)(int), int (*second)(int))
{
    int (*table[])(int) = {first, second, first};
    return table[index](index);
}

/* At -Os, its loop starts at its first instruction and fills an array below the stack pointer. */
TRACED int digits(unsigned long value, long count)
{
    char found[64];
    do
        found[count++ & 63] = (char)(value % 8);
    while (value /= 8);
    int sum = 0;
    while (count--)
        sum = sum * 3 + found[count & 63];
    return sum;
}

SCENARIO(red_zone)
{
    static volatile int zero;
    TELL("dispatched", dispatch(zero + 1, UNKNOWN(add_one), UNKNOWN(add_two)));
    TELL("digits", digits(1234567890UL + zero, zero));
}

SCENARIO(plugin)
{
    void *library = dlmopen(given("apart") ? LM_ID_NEWLM : LM_ID_BASE, argument, RTLD_NOW);
    EXPECT(library);
    TELL("result", ((long (*)(void))dlsym(library, "run"))());
}

SCENARIO(execs_late)
{
    usleep(120000);
    REPEAT(20000)
        work();
}

SCENARIO(waits_for_vfork_children)
{
    REPEAT(3) {
        /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork) */
        if (!vfork()) {
            in_child(); /* NOLINT(clang-analyzer-unix.Vfork) */
            execl(command_line[0], command_line[0], "execs_late", NULL);
            _exit(1);
        }
        wait(NULL);
        early();
    }
}

SCENARIO(spawns)
{
    REPEAT(5) {
        if (!fork())
            _exit(0);
        wait(NULL);
    }
}

static pthread_mutex_t allocator = PTHREAD_MUTEX_INITIALIZER;
void *__libc_calloc(size_t count, size_t size);

UNTRACED void lock_allocator(void)
{
    pthread_mutex_lock(&allocator);
}

UNTRACED void unlock_allocator(void)
{
    pthread_mutex_unlock(&allocator);
}

LUGE_NO_TRACE void *calloc(size_t count, size_t size)
{
    lock_allocator();
    void *memory = __libc_calloc(count, size);
    unlock_allocator();
    return memory;
}

SCENARIO(locks_allocator_for_fork)
{
    pthread_atfork(lock_allocator, unlock_allocator, unlock_allocator);
    scenario_spawns();
}

UNTRACED void *work_briefly(void *unused)
{
    REPEAT(1500)
        work();
    return unused;
}

SCENARIO(child_loses_its_folder)
{
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    early();
    EXPECT(!rename("out", "moved"));
    REPEAT(100000)
        work();
    _exit(0);
}

TRACED void slow(void)
{
    REPEAT(20000)
        early();
    REPEAT(5000)
        run_threads(1, work_briefly);
}

SCENARIO(slow_among_short_threads)
{
    slow();
}

SCENARIO(slow_and_gone)
{
    EXPECT(!rename("out", "moved"));
    work();
    _exit(0);
}

SCENARIO(reuses_descriptor_two)
{
    close(STDERR_FILENO);
    if (open("data.txt", O_WRONLY | O_CREAT, 0600) != STDERR_FILENO)
        _exit(1);
}

SCENARIO(dies)
{
    work();
    _exit(0);
}

static long cleanups;
static pthread_key_t key;
static sem_t cancellable;

TRACED void clean_up(void *unused)
{
    (void)unused;
    COUNT(cleanups);
}

UNTRACED void *run_until_cancelled(void *unused)
{
    pthread_setspecific(key, &key);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&cancellable);
    for (;;)
        luge_mark("a payload that takes the slow path", (char[400]){[0 ... 398] = 'x'});
    return unused;
}

SCENARIO(cancels)
{
    pthread_key_create(&key, clean_up);
    sem_init(&cancellable, 0, 0);
    REPEAT(50) {
        pthread_t thread = start_thread(run_until_cancelled);
        sem_wait(&cancellable);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    TELL("cleanups", cleanups);
}

/* The cancellation's signal is held back, so that it is still under way when Luge opens a file. */
UNTRACED void *save_while_cancelled(void *unused)
{
    uint64_t cancel_signal = 1ULL << (__SIGRTMIN - 1), pending = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &cancel_signal, NULL, sizeof cancel_signal);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&cancellable);
    while (!pending)
        syscall(SYS_rt_sigpending, &pending, sizeof pending);
    luge_snapshot("saved.xray", 0);
    return unused;
}

SCENARIO(cancels_within_own_work)
{
    void *result;
    sem_init(&cancellable, 0, 0);
    pthread_t thread = start_thread(save_while_cancelled);
    sem_wait(&cancellable);
    pthread_cancel(thread);
    EXPECT(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
}
