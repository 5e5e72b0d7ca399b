#include "runtime/event/values/peek.h"

#include "runtime/event/kernel.h"
#include "runtime/os/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STRING_MAX = 256 };

extern void *__curbrk;
extern char __libc_single_threaded __attribute__((weak)); /* From glibc 2.32. */

struct trusted_memory trusted_memory;

/* 0 unless the frame is on the thread's own stack. */
static uintptr_t end_of_stack(uintptr_t frame)
{
    const struct track *track = self.home;
    if (!track || track != self.current || !track->stack_top)
        return 0;
    /* Above the main thread's base stand its arguments, but not up to `stack_top`. */
    uintptr_t end = track->stack_base ? track->stack_base : track->stack_top;
    return frame < end && track_key(track, frame) >= track->lowest_key ? end : 0;
}

static size_t room_in(uintptr_t address, uintptr_t start, uintptr_t end)
{
    return start && start <= address && address < end ? end - address : 0;
}

/* How much from this address on may be read directly. */
static size_t trusted_room(uintptr_t address, uintptr_t frame)
{
    size_t room =
        room_in(address, PEEK(trusted_memory.program_start), PEEK(trusted_memory.program_end));
    if (!room && PEEK(trusted_memory.stacks))
        room = room_in(address, frame, end_of_stack(frame));
    if (!room && &__libc_single_threaded && __libc_single_threaded)
        room = room_in(address, PEEK(trusted_memory.heap_start), (uintptr_t)__curbrk);
    return room;
}

static bool overlaps(uintptr_t start, size_t size, uintptr_t other_start, uintptr_t other_end)
{
    return start < other_end && other_start < start + size;
}

void peek_distrust(uintptr_t start, size_t size)
{
    struct trusted_memory *trusted = &trusted_memory;
    uintptr_t frame = (uintptr_t)__builtin_dwarf_cfa();
    trusted->changes++;
    if (overlaps(start, size, trusted->program_start, trusted->program_end))
        trusted->program_start = 0;
    if (overlaps(start, size, trusted->heap_start, (uintptr_t)__curbrk))
        trusted->heap_start = 0;
    if (overlaps(start, size, frame, end_of_stack(frame)))
        trusted->stacks = false;
}

/* This futex call moves no waiter, and so only reads. */
static bool is_readable(uintptr_t address)
{
    uint32_t unused = 0;
    long result = call_kernel(&(struct kernel_call){
        SYS_futex, {(long)(address & ~3UL), FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, (long)&unused, 0}});
    return !result || result == -EAGAIN;
}

/* At most a page. The kernel may fail a piece as a whole, so none crosses a page's end. */
static size_t read_through_kernel(void *to, uintptr_t from, size_t size)
{
    size_t first = MIN(size, SMALLEST_PAGE - from % SMALLEST_PAGE);
    const struct iovec local = {to, size},
                       pieces[] = {{(void *)from, first}, {(void *)(from + first), size - first}};
    long result = call_kernel(&(struct kernel_call){
        SYS_process_vm_readv, {self.tid, (long)&local, 1, (long)pieces, 1 + (size > first), 0}});
    if (result != -ENOSYS)
        return (size_t)MAX(result, 0);
    /* Emulators lack that call. */
    size = !is_readable(from) ? 0 : size > first && !is_readable(from + first) ? first : size;
    copy_bytes(to, (const void *)from, size);
    return size;
}

/* The bytes from this address on that have been read already; sets `room` to their number. */
static const char *find_in_windows(const struct peeker *peeker, uintptr_t from, size_t *room)
{
    for (size_t i = 0; i < MIN(peeker->reads, PEEK_WINDOWS); i++) {
        const struct window *window = &peeker->windows[i];
        if ((*room = room_in(from, window->start, window->start + window->size)))
            return window->bytes + (from - window->start);
    }
    *room = 0;
    return NULL;
}

size_t peek_bytes(struct peeker *peeker, void *to, uintptr_t from, size_t size)
{
    const char *bytes = (const char *)from;
    size_t room = trusted_room(from, peeker->frame);
    if (room < size)
        bytes = find_in_windows(peeker, from, &room);
    if (room < size && (size > PEEK_WINDOW_SIZE || from < SMALLEST_PAGE))
        return from < SMALLEST_PAGE ? 0 : read_through_kernel(to, from, size);
    if (room < size) {
        /* The last one is used again and again, as the first steps are those that are shared. */
        struct window *window = &peeker->windows[MIN(peeker->reads, PEEK_WINDOWS - 1)];
        size_t wanted = MAX(size, MIN(PEEK_WINDOW_SIZE, SMALLEST_PAGE - from % SMALLEST_PAGE));
        peeker->reads++;
        window->start = from;
        window->size = room = read_through_kernel(window->bytes, from, wanted);
        bytes = window->bytes;
    }
    copy_bytes(to, bytes, size = MIN(size, room));
    return size;
}

static bool has_zero_byte(uint64_t word)
{
    return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

static size_t copy_string(char *to, const volatile char *from, size_t size)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size &&
                        !has_zero_byte(word = *(const volatile loose_word *)(from + at));
         at += sizeof word)
        *(loose_word *)(to + at) = word;
    for (char last = 1; last && at < size; at++)
        to[at] = last = from[at];
    return at;
}

/* Apart, so that the usual way needs little stack. */
__attribute__((noinline)) static size_t read_string_through_kernel(char *to, uintptr_t from,
                                                                   size_t size)
{
    char bytes[STRING_MAX];
    return copy_string(to, bytes, read_through_kernel(bytes, from, MIN(size, sizeof bytes)));
}

size_t peek_string(struct peeker *peeker, char *to, uintptr_t from, size_t size)
{
    size_t room = trusted_room(from, peeker->frame);
    const char *bytes = room ? (const char *)from : find_in_windows(peeker, from, &room);
    size_t copied = copy_string(to, bytes, MIN(room, size));
    return copied == size || (copied && !to[copied - 1])
               ? copied
               : read_string_through_kernel(to, from, size);
}
