/* Runs until its standard input ends, doing what its first argument names, and checks all the while
 * that nothing about it changes. It prints "ready", and at the end "fine". */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define CHECK(truth) ((truth) ? (void)0 : failed(#truth))

static atomic_bool ends;
static int wait_ms = 300;

static void failed(const char *what)
{
    printf("failed: %s; errno is %d\n", what, errno);
    fflush(stdout);
    _exit(1);
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static bool input_has_ended(int patience_ms)
{
    int ready = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, patience_ms);
    CHECK(ready >= 0);
    return ready;
}

APART double leaf(double sum, int turns)
{
    for (int i = 0; i < turns; i++)
        sum = sum * 0.999 + i;
    return sum;
}

APART double branch(double start)
{
    volatile int turns = 2000;
    return leaf(start, turns) + leaf(start + 1, turns);
}

APART void compute(void)
{
    static volatile double start = 1.5;
    double expected = branch(start);
    for (int i = 0; i < 100; i++) {
        *(volatile int *)&errno = EDOM;
        CHECK(branch(start) == expected);
        CHECK(*(volatile int *)&errno == EDOM);
    }
}

APART void allocate(void)
{
    void *volatile blocks[64];
    for (size_t i = 0; i < 64; i++)
        CHECK(blocks[i] = malloc(2000 + 100 * i));
    for (size_t i = 0; i < 64; i++)
        free(blocks[i]);
}

APART void load(void)
{
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    CHECK(library && !dlclose(library));
    branch(1);
}

APART void *nothing(void *unused)
{
    return unused;
}

/* Traced, its time goes to stubs and trampolines. */
APART void call_tiny_ones(void)
{
    void *(*volatile tiny)(void *) = nothing;
    for (int i = 0; i < 1000000; i++)
        tiny(NULL);
}

APART void start_thread(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
}

APART void in_child(void)
{
    branch(1);
}

APART void fork_child(void)
{
    int status;
    pid_t child = fork();
    if (!child) {
        in_child();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && !status);
    usleep(2000);
}

APART void tick(void)
{
    branch(1);
    CHECK(!usleep(1000));
}

/* Each waits for `wait_ms`, and returns 0 if it has timed out. */
APART int in_epoll(void)
{
    int fd = epoll_create1(0), result = epoll_wait(fd, &(struct epoll_event){0}, 1, wait_ms);
    return close(fd) | result;
}

APART int in_poll(void)
{
    return poll(NULL, 0, wait_ms);
}

APART int in_sleep(void)
{
    return nanosleep(&(struct timespec){wait_ms / 1000, wait_ms % 1000 * 1000000L}, NULL);
}

APART int in_sigtimedwait(void)
{
    sigset_t none;
    sigemptyset(&none);
    struct timespec time = {wait_ms / 1000, wait_ms % 1000 * 1000000L};
    return sigtimedwait(&none, NULL, &time) != -1 || errno != EAGAIN;
}

APART int in_recv(void)
{
    int pair[2];
    struct timeval time = {wait_ms / 1000, wait_ms % 1000 * 1000L};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(*pair, SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time);
    int result = recv(*pair, &(char){0}, 1, 0) != -1 || errno != EAGAIN;
    return close(pair[0]) | close(pair[1]) | result;
}

static atomic_long signals_taken;

static void count_signal(int number)
{
    (void)number;
    signals_taken++;
    branch(2);
}

APART void await_signal(void)
{
    sigset_t none, now;
    sigemptyset(&none);
    ppoll(NULL, 0, &(struct timespec){0, 1000000}, &none);
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &now) && sigismember(&now, SIGRTMIN) &&
          !sigismember(&now, SIGTERM));
}

static const struct job {
    const char *name;
    void (*work)(void);
    int (*wait)(void);
} jobs[] = {
    {"compute", compute, NULL},
    {"tiny", call_tiny_ones, NULL},
    {"allocate", allocate, NULL},
    {"load", load, NULL},
    {"threads", start_thread, NULL},
    {"fork", fork_child, NULL},
    {"tick", tick, NULL},
    {"signals", await_signal, NULL},
    {"epoll", NULL, in_epoll},
    {"poll", NULL, in_poll},
    {"sleep", NULL, in_sleep},
    {"recv", NULL, in_recv},
    {"sigtimedwait", NULL, in_sigtimedwait},
};

APART void step(const struct job *job)
{
    double start = now_ms();
    if (job->work) {
        job->work();
        return;
    }
    CHECK(!job->wait());
    printf("%s %.0f\n", job->name, now_ms() - start);
}

APART void *serve(void *job)
{
    while (!ends)
        step(job);
    return NULL;
}

/* Takes one action for the system calls in a list that has commas, and the other for the rest. */
static void add_filter(const char *list, unsigned action, unsigned otherwise)
{
    struct sock_filter filter[256] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)}, *end = filter + 1;
    for (char *rest; *list; list = rest + (*rest == ',')) {
        unsigned number = (unsigned)strtoul(list, &rest, 10);
        *end++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        *end++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
    }
    *end++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
          !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){(unsigned short)(end - filter), filter}));
}

static bool set_up(const char *word)
{
    if (!strncmp(word, "forbid=", 7))
        add_filter(word + 7, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
    else if (!strncmp(word, "allow=", 6))
        add_filter(word + 6, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
    else if (!strcmp(word, "worker"))
        CHECK(fork() >= 0);
    else if (!strncmp(word, "ms=", 3))
        wait_ms = (int)strtol(word + 3, NULL, 10);
    else
        return false;
    return true;
}

/* Settings come first. The main thread does the first job, and a thread of its own each of the
 * others. */
int main(int argc, char **argv)
{
    const struct job *own = NULL;
    pthread_t threads[64];
    size_t count = 0;
    sigset_t counted;
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigemptyset(&counted);
    sigaddset(&counted, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &counted, NULL);
    signal(SIGRTMIN, count_signal);
    for (int i = 1; i < argc; i++) {
        const struct job *job = jobs;
        if (set_up(argv[i]))
            continue;
        while (strcmp(job->name, argv[i]) != 0)
            CHECK(++job < jobs + sizeof jobs / sizeof *jobs);
        if (own)
            CHECK(!pthread_create(&threads[count++], NULL, serve, (void *)job));
        else
            own = job;
    }
    puts("ready");
    while (!input_has_ended(own ? 0 : -1))
        step(own);
    ends = true;
    while (count)
        pthread_join(threads[--count], NULL);
    sigprocmask(SIG_UNBLOCK, &counted, NULL);
    for (int status; wait(&status) > 0;)
        CHECK(!status);
    printf("signals %ld\nfine\n", signals_taken);
}
