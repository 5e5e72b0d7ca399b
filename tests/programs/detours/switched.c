/* Functions without sleds, switched while threads run them. */
#include "../runtime/scenario.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>

static volatile long sink;

/* Its first instructions are short, so a detour covers several. */
TRACED long hot(long x)
{
    long first = labs(x) + sink;
    __asm__ volatile("" : "+r"(first) : : "memory");
    return x > 3 ? first : first + 1;
}

TRACED long outer(long x)
{
    return hot(x) + hot(x + 1) + x;
}

LEAF(rare)

static void step(void)
{
    EXPECT(outer(3) == 11);
}

SCENARIO(toggles)
{
    int (*on)(const char *) = dlsym(RTLD_DEFAULT, "luge_on");
    int (*off)(const char *) = dlsym(RTLD_DEFAULT, "luge_off");
    EXPECT(on && off);
    start_workers(3, step);
    REPEAT(200) {
        EXPECT(on("hot") == 1 && on("outer") == 1);
        off(NULL);
    }
    stop_workers();
    on(NULL);
    rare();
    off(NULL);
    rare();
}

/* Whether the function's first bytes are those in the file, where this program's addresses are
 * offsets. */
static bool is_as_built(void *function)
{
    enum { SIZE = 16 };
    Dl_info file;
    char built[SIZE];
    EXPECT(dladdr(function, &file));
    FILE *stream = fopen(command_line[0], "r");
    EXPECT(stream && !fseek(stream, (char *)function - (char *)file.dli_fbase, SEEK_SET));
    EXPECT(fread(built, SIZE, 1, stream) == 1);
    fclose(stream);
    return !memcmp(built, function, SIZE);
}

SCENARIO(until_dropped)
{
    EXPECT(!is_as_built(hot) && !is_as_built(outer));
    start_workers(2, step);
    for (long end = now_ns() + 60000000000; !is_as_built(hot) || !is_as_built(outer); usleep(10000))
        EXPECT(now_ns() < end);
    stop_workers();
    rare();
}

/* The plugin is loaded while other threads run, and again where it was. */
SCENARIO(loads)
{
    start_workers(1, step);
    REPEAT(3) {
        void *plugin = dlopen(argument, RTLD_NOW);
        EXPECT(plugin);
        EXPECT(((long (*)(long))dlsym(plugin, "plugin_work"))(4) == 20);
        dlclose(plugin);
    }
    stop_workers();
}

SCENARIO(generates_code)
{
#ifdef __x86_64__
    const char return_code[] = "\xc3";
#else
    const char return_code[] = "\xc0\x03\x5f\xd6";
#endif
    char *code =
        mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, return_code, sizeof return_code);
    __builtin___clear_cache(code, code + sizeof return_code);
    ((void (*)(void))code)();
    rare();
}

SCENARIO(starts_late)
{
    int (*start)(const char *) = dlsym(RTLD_DEFAULT, "luge_start");
    start_workers(1, step);
    EXPECT(start && !start(argument));
    stop_workers();
    step();
    rare();
}

static void *way_back;

/* Its only instructions lie in a stub. */
TRACED long load(const long *from)
{
    return *from;
}

static void look_back(int signal)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    while (count && frames[count - 1] != way_back)
        count--;
    EXPECT(signal == SIGSEGV && count);
    _exit(0);
}

SCENARIO(looks_back_from_a_fault)
{
    backtrace(&way_back, 1); /* Loads the unwinder. */
    way_back = __builtin_return_address(0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = look_back}, NULL);
    sink = load(UNKNOWN((const long *)NULL));
}
