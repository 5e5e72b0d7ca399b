// For `luge top`. It does what each line of its input says, and answers "done". At the end it
// writes how often each function was called to the file "counts".
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define APART extern "C" __attribute__((noinline))
#define COUNTED(X) X(grow) X(left) X(right) X(nap) X(in_thread) X(in_worker) X(tiny)
#define FIELD(name) std::atomic<long> name;

static struct Counts {
    COUNTED(FIELD)
} *counts;

static thread_local unsigned chance;
static volatile int sink;

static unsigned draw(unsigned limit)
{
    return ((chance = chance * 1103515245 + 12345) >> 16) % limit;
}

APART void grow(long calls);

APART void left(long calls)
{
    counts->left++;
    grow(calls);
    sink = 0;
}

// Ends in a tail call.
APART void right(long calls)
{
    counts->right++;
    grow(calls);
}

// A random tree with that many calls of this function.
APART void grow(long calls)
{
    counts->grow++;
    for (long rest = calls - 1, some; rest; rest -= some) {
        some = 1 + rest * draw(100) / 100;
        (draw(2) ? left : right)(some);
    }
}

APART void nap(long ms)
{
    counts->nap++;
    usleep(ms * 1000);
    sink = 0;
}

APART void tiny()
{
    counts->tiny++;
}

APART void in_thread()
{
    counts->in_thread++;
    grow(20);
    sink = 0;
}

// It never returns.
APART void in_worker()
{
    counts->in_worker++;
    grow(20);
    _exit(0);
}

namespace storage::replication::internal
{
template <typename Key, typename Value> struct WriteAheadLogSegmentWriter {
    __attribute__((noinline)) void append_and_synchronize(const std::map<Key, Value> &)
    {
        sink = sizeof(Key);
    }
};
} // namespace storage::replication::internal

static void obey(const char *word, long number)
{
    using storage::replication::internal::WriteAheadLogSegmentWriter;
    if (!strcmp(word, "seed"))
        chance = number;
    if (!strcmp(word, "tree"))
        grow(number);
    if (!strcmp(word, "nap"))
        nap(number);
    for (long i = 0; i < number && !strcmp(word, "tiny"); i++)
        tiny();
    for (long i = 0; i < number && !strcmp(word, "threads"); i++)
        std::thread(in_thread).join();
    for (long i = 0; i < number && !strcmp(word, "workers"); i++)
        fork() ? (void)wait(nullptr) : in_worker();
    for (long i = 0; i < number && !strcmp(word, "names"); i++) {
        WriteAheadLogSegmentWriter<std::string, std::vector<long>>().append_and_synchronize({});
        WriteAheadLogSegmentWriter<int, std::vector<long>>().append_and_synchronize({});
    }
}

int main()
{
    void *shared =
        mmap(nullptr, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    counts = new (shared) Counts{};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    puts("ready");
    char word[32];
    for (long number; scanf("%31s %ld", word, &number) == 2; puts("done"))
        obey(word, number);
    FILE *file = fopen("counts", "w");
#define PRINT(name) fprintf(file, #name " %ld\n", counts->name.load());
    COUNTED(PRINT)
    fclose(file);
    puts("fine");
}
