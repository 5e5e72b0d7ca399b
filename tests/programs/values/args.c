/* Calls with values of every kind, good and bad. */
#include "../runtime/scenario.h"

#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

enum method { GET, PUT = 7, BROKEN = -1 };

struct object {
    unsigned type : 4;
    int level : 5;
    void *ptr;
};

struct request {
    const char *path;
    enum method method;
    char tag[8];
    short grid[2][3];
    struct {
        double weight;
    };
    struct object **argv;
    struct request *next;
};

TRACED long add(int a, long b)
{
    KEEP();
    return a + b;
}

TRACED int serve(struct request *request)
{
    USE(request);
    return 200;
}

TRACED void text(const char *string)
{
    USE(string);
}

TRACED double scale(double by, float part)
{
    KEEP();
    return by * part;
}

SCENARIO(paths)
{
    struct object key = {3, -2, "user:*"}, *words[] = {NULL, &key};
    struct request last = {.path = "/last"};
    struct request first = {"/first", PUT,   "12345678", {{1, 2, 3}, {4, 5, -6}},
                            {0.5},    words, &last};
    struct request *request = &first;
    /* Only the kernel may read it there. */
    if (given("mapped")) {
        char *far = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        key.ptr = memcpy(far + 480 + sizeof key, key.ptr, sizeof "user:*");
        words[1] = memcpy(far + 480, &key, sizeof key);
        first.argv = memcpy(far + 400, words, sizeof words);
        first.next = memcpy(far + 200, &last, sizeof last);
        request = memcpy(far, &first, sizeof first);
    }
    serve(UNKNOWN(request));
    volatile int a = -2;
    volatile long b = 5;
    volatile double by = 1.5;
    volatile float part = 0.1F;
    EXPECT(add(a, b) == 3 && scale(by, part) == 1.5 * 0.1F);
    text(UNKNOWN("a \"b\"\n\033[1m</script>\xff"));
}

UNTRACED void pass(const void *string)
{
    errno = EDOM;
    text(UNKNOWN((const char *)string));
    EXPECT(errno == EDOM);
}

/* At the end of a page, behind which nothing can be read. */
UNTRACED void pass_edges(char *page, size_t size)
{
    memcpy(page + size - 4, "end", 4);
    EXPECT(!mprotect(page + size, size, PROT_NONE));
    pass(page + size - 4);
    page[size - 1] = '!';
    pass(page + size - 4);
    pass(page + size);
    EXPECT(!mprotect(page + size, size, PROT_READ | PROT_WRITE));
}

SCENARIO(wild)
{
    enum { PAGE = 64 << 10 };
    static _Alignas(PAGE) char global[2 * PAGE];
    char local[3 * PAGE], long_one[1000] = "";
    char *mapped =
        mmap(NULL, 2L * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pass(NULL);
    pass((void *)1);
    pass((void *)-1);
    pass((void *)0xdead0000beef0000);
    pass(memset(long_one, 'x', sizeof long_one - 1));
    pass_edges(mapped, PAGE);
    pass_edges(global, PAGE);
    pass_edges(aligned_alloc(getpagesize(), 2L * getpagesize()), getpagesize());
    pass_edges(local + -(uintptr_t)local % PAGE, PAGE);
    munmap(mapped, 2L * PAGE);
    pass(mapped);
    struct request broken = {.next = (void *)mapped};
    serve(UNKNOWN(&broken));
    serve(UNKNOWN((struct request *)NULL));
}

UNTRACED void *pass_while_unmapping(void *unused)
{
    static char *shared;
    REPEAT(2000) {
        char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(page, 'x', 100);
        pass(__atomic_exchange_n(&shared, page, __ATOMIC_SEQ_CST));
        munmap(page, 1);
    }
    return unused;
}

SCENARIO(unmapping)
{
    run_threads(3, pass_while_unmapping);
}

/* These need tail calls. */

TRACED long inner(long n)
{
    if (n > 1000)
        usleep(20000);
    KEEP();
    return n * 2;
}

TRACED long middle(long n)
{
    KEEP();
    return inner(n + 1);
}

TRACED long outer(long n)
{
    KEEP();
    return middle(n + 10);
}

TRACED long parse(const char *digits)
{
    KEEP();
    return strtol(digits, NULL, 10);
}

SCENARIO(tails)
{
    for (volatile long n = 1; n < 1000000; n *= 10000)
        EXPECT(outer(n) == 2 * (n + 11));
    EXPECT(parse(UNKNOWN("12")) == 12);
}

/* The optimiser drops a parameter and the result, and passes a member for the pointer. */
__attribute__((noinline)) static int trimmed(int unused, const struct object *object, int kept)
{
    (void)unused;
    USE(object->ptr);
    USE(kept);
    return kept + 1;
}

SCENARIO(optimised)
{
    for (volatile int i = 5; i < 7; i++) {
        struct object object = {.ptr = arguments};
        trimmed(i + 100, &object, i);
    }
}

/* GCC finds that these two are equal, and gives one of them no address in DWARF. */
long twin(long first, long second)
{
    return first * 3 + second;
}

long other_twin(long left, long right)
{
    return left * 3 + right;
}

SCENARIO(twins)
{
    EXPECT(UNKNOWN(twin)(1, 2) + UNKNOWN(other_twin)(3, 4) == 18);
}

TRACED void nap(const char *name, const char *other, long microseconds)
{
    USE(name);
    USE(other);
    if (microseconds)
        usleep((useconds_t)microseconds);
    KEEP();
}

SCENARIO(naps)
{
    char name[300] = "";
    memset(name, 'n', sizeof name - 1);
    for (long i = 0; i < 1000; i++)
        nap(name, name + 290, i == 500 ? 600000 : 0);
}

static volatile long handled;

UNTRACED void on_alarm(int number)
{
    (void)number;
    handled++;
    if (add((int)-handled, 0) != -handled)
        _exit(1);
}

SCENARIO(signals)
{
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    long count = 0;
    for (; handled < 100 && count < 20000; count++)
        EXPECT(add((int)count, 7) == count + 7);
    signal(SIGALRM, SIG_IGN);
    TELL("calls", count + handled);
}

static ucontext_t home, away;

TRACED long yield(long n, ucontext_t *from, ucontext_t *to)
{
    swapcontext(from, to);
    return -n;
}

UNTRACED void run_fiber(void)
{
    for (long n = 100;; n++)
        EXPECT(yield(n, &away, &home) == -n);
}

SCENARIO(fibers)
{
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
    makecontext(&away, run_fiber, 0);
    for (long n = 1; n <= 3; n++)
        EXPECT(yield(n, &home, &away) == -n);
}

/* One call for each line of the input. */
SCENARIO(serves)
{
    char line[64];
    TELL("pid", getpid());
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        struct request request = {.path = line};
        TELL("served", serve(UNKNOWN(&request)));
    }
}

SCENARIO(forks)
{
    pid_t child = fork();
    pass(strdup(child ? "parent" : "child"));
    if (child)
        await(child);
}
