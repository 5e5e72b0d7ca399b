#include "patcher/live.h"

#include "fdr/base/clock.h"
#include "patcher/live_kinds.h"
#include "patcher/table.h"

#include <errno.h>
#include <linux/membarrier.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From glibc 2.32 on. */
extern char __libc_single_threaded __attribute__((weak, visibility("default")));

static bool interrupt_threads(int command, int registration)
{
    return !syscall(SYS_membarrier, command, 0, 0) ||
           (!syscall(SYS_membarrier, registration, 0, 0) &&
            !syscall(SYS_membarrier, command, 0, 0));
}

bool live_has_one_thread(void)
{
    enum { LINKS_WITH_ONE_THREAD = 3 };
    struct stat threads;
    return stat("/proc/self/task", &threads) ? &__libc_single_threaded && __libc_single_threaded
                                             : threads.st_nlink == LINKS_WITH_ONE_THREAD;
}

/* The kernel's timer interrupts each busy CPU once a tick. */
static void wait_for_two_ticks(void)
{
    if (live_has_one_thread())
        return;
    struct timespec tick = {0, 10 * NS_PER_MS};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    atomic_thread_fence(memory_order_seq_cst);
    /* Counted and not timed, since a filter may refuse the clock too. */
    for (int ticks = 0; ticks < 2; ticks++)
        for (struct timespec left = tick; nanosleep(&left, &left) && errno == EINTR;)
            continue;
    atomic_thread_fence(memory_order_seq_cst);
}

/* On both CPUs, a thread that returns from an interrupt fetches its instructions anew. gVisor lacks
 * the command that promises this, and a seccomp filter may refuse the whole call. */
void live_synchronize(void)
{
    if (!interrupt_threads(MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE,
                           MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) &&
        !interrupt_threads(MEMBARRIER_CMD_PRIVATE_EXPEDITED,
                           MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED))
        wait_for_two_ticks();
}

const ElfW(Phdr) * live_segment_at(const struct live_code *code, uintptr_t address, uint32_t type)
{
    return code_segment_at(live_pages(code), address, type);
}

struct code_pages live_file(const struct live_code *code)
{
    return code->detours ? detours_file(code->detours) : live_pages(code);
}

bool live_open(struct live_code *code)
{
    uintptr_t start = code_span(live_pages(code)).start;
    code->first_code = (struct span){start, start + code_available(live_pages(code), start)};
    code->states = calloc(code->map->function_count, sizeof *code->states);
    code->heads = table_allocate(code->map->sled_count * sizeof *code->heads);
    return code->states && code->heads;
}

void live_close(struct live_code *code)
{
    if (code->slots)
        munmap(code->slots, code->slot_count * sizeof *code->slots);
    if (code->detours)
        detours_close(code->detours);
    free(code->states);
    free(code->heads);
    free(code->originals);
    *code = (struct live_code){0};
}

const char *live_switch(struct live_code *code, const uint8_t *wanted, uint32_t first, uint32_t end)
{
    if (!code->detours)
        return sleds_switch(code, wanted, first, end);
    /* A stub's sleds are on only while all its detours are in. */
    const char *failure = detours_put_in(code, wanted, first, end);
    if (!failure)
        failure = sleds_switch(code, wanted, first, end);
    return failure ? failure : detours_take_out(code, wanted, first, end);
}

uint32_t live_undo(struct live_code *code)
{
    return code->detours ? detours_undo(code) : sleds_undo(code);
}

uintptr_t live_function_address(const struct live_code *code, uint32_t function)
{
    return (code->detours ? detours_file_base(code->detours) : code->base) +
           code->map->functions[function].address;
}

bool live_was_reloaded(const struct live_code *code)
{
    return code->detours ? detours_were_reloaded(code) : sleds_were_reloaded(code);
}
