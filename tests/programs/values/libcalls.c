/* Calls of the C library, and waits for locks. */
#include "../runtime/scenario.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

TRACED void save(void)
{
    FILE *file = fopen("saved.txt", "w");
    fputs("SECRET", file);
    fflush(file);
    EXPECT(!rename("saved.txt", "renamed.txt") && !fdatasync(fileno(file)));
    fclose(file);
}

TRACED void stumble(void)
{
    char byte;
    EXPECT(open("missing", O_RDONLY) == -1 && errno == ENOENT);
    EXPECT(read(999, &byte, 1) == -1 && errno == EBADF);
}

TRACED void rest(void)
{
    usleep(10);
    nanosleep(&(struct timespec){0, 20}, NULL);
    poll(NULL, 0, 1);
}

TRACED void spawn(void)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    await(child);
    TELL("child", child);
    EXPECT(!system("exit 0"));
}

SCENARIO(calls)
{
    save();
    stumble();
    rest();
    spawn();
}

/* The size of each write is its number. */
UNTRACED void write_and_tell(int fd)
{
    static const char bytes[64];
    static int number;
    struct stat file;
    number++;
    EXPECT(write(fd, bytes, number) == number && !fstat(fd, &file));
    dprintf(2, "%d %ld\n", number, (long)file.st_ino);
}

SCENARIO(reuses)
{
    int first[2], second[2], third[2];
    EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, first) && !pipe(second));
    write_and_tell(*first);
    write_and_tell(*first);
    EXPECT(dup2(second[1], *first) == *first);
    write_and_tell(*first);
    syscall(SYS_close, *first);
    EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, third) && *third == *first);
    write_and_tell(*first);
    fclose(fdopen(*first, "w"));
    EXPECT(fcntl(second[1], F_DUPFD, *first) == *first);
    write_and_tell(*first);
}

static pthread_mutex_t item_locks[8];
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t *mutex = &item_locks[3];
static sem_t is_held, gate;
static pid_t waiter;

UNTRACED void take(const char *way)
{
    if (!strcmp(way, "read"))
        pthread_rwlock_rdlock(&table_lock);
    else if (!strcmp(way, "write"))
        pthread_rwlock_wrlock(&table_lock);
    else
        pthread_mutex_lock(mutex);
}

UNTRACED void release(const char *way)
{
    if (!strcmp(way, "read") || !strcmp(way, "write"))
        pthread_rwlock_unlock(&table_lock);
    else
        pthread_mutex_unlock(mutex);
}

/* Until the thread has said that it is about to wait, and has slept for a while. */
UNTRACED void await_waiter(void)
{
    char path[64], line[256] = "";
    while (!READ(waiter))
        sched_yield();
    snprintf(path, sizeof path, "/proc/self/task/%d/status", waiter);
    for (int seen = 0; seen < 20; usleep(1000)) {
        FILE *file = fopen(path, "r");
        while (fgets(line, sizeof line, file) && !strstr(line, "State:"))
            continue;
        seen = strstr(line, "sleeping") ? seen + 1 : 0;
        fclose(file);
    }
}

/* Taking the lock is its first event. */
UNTRACED void *hold(void *unused)
{
    take(arguments[0]);
    TELL("holder", gettid());
    sem_post(&is_held);
    await_waiter();
    release(arguments[0]);
    return unused;
}

TRACED void want(void)
{
    __atomic_store_n(&waiter, gettid(), __ATOMIC_SEQ_CST);
    take(arguments[1]);
    release(arguments[1]);
}

UNTRACED void *give_up(void *unused)
{
    EXPECT(pthread_rwlock_timedrdlock(&table_lock, &(struct timespec){0}) == ETIMEDOUT);
    return unused;
}

SCENARIO(contends)
{
    if (given("heap"))
        mutex = calloc(1, sizeof *mutex);
    TELL("mutex", mutex);
    /* An earlier reader must not be taken for the holder. */
    take("read");
    release("read");
    if (given("late")) {
        /* Nor one that has given up. */
        take("write");
        pthread_join(start_thread(give_up), NULL);
        release("write");
    }
    pthread_t thread = start_thread(hold);
    sem_wait(&is_held);
    want();
    pthread_join(thread, NULL);
}

TRACED void *open_gate(void *unused)
{
    await_waiter();
    sem_post(&gate);
    __atomic_store_n(&waiter, 0, __ATOMIC_SEQ_CST);
    usleep(50000);
    return unused;
}

TRACED void pass_gate(void)
{
    pthread_t thread = start_thread(open_gate);
    __atomic_store_n(&waiter, gettid(), __ATOMIC_SEQ_CST);
    EXPECT(!sem_wait(&gate) && !pthread_join(thread, NULL));
}

SCENARIO(gate)
{
    pass_gate();
}

TRACED int lock_by_jump(pthread_mutex_t *lock)
{
    KEEP();
    return pthread_mutex_lock(lock);
}

TRACED void lock_alone(void)
{
    static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    REPEAT(100) {
        for (const char *const *way = (const char *[]){"read", "write", "mutex", NULL}; *way;
             way++) {
            take(*way);
            release(*way);
        }
        lock_by_jump(&recursive);
        sem_post(&gate);
        sem_wait(&gate);
    }
    KEEP();
}

SCENARIO(alone)
{
    lock_alone();
}
