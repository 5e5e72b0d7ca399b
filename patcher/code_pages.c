#include "patcher/code_pages.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { NEAR_TRIES = 4096, NEAR_STEP = 256 << 10 };

/* AArch64's values; x86-64 files never have `has_bti`. */
enum { GUARDED_PAGES = 0x10, CPU_HAS_BTI = 1 << 17 };

const char code_no_memory_near[] = "there is no free memory within reach of its code";

static bool is_code(const ElfW(Phdr) * segment)
{
    return segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_flags & PF_R;
}

const ElfW(Phdr) * code_segment_at(struct code_pages pages, uintptr_t address, uint32_t type)
{
    for (const ElfW(Phdr) *segment = pages.segments; segment < pages.segments + pages.segment_count;
         segment++)
        if (segment->p_type == type && address - pages.base - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
}

size_t code_available(struct code_pages pages, uintptr_t address)
{
    const ElfW(Phdr) *segment = code_segment_at(pages, address, PT_LOAD);
    return segment && is_code(segment) ? pages.base + segment->p_vaddr + segment->p_memsz - address
                                       : 0;
}

/* The part of the span that is this segment's code. It may be empty, or end before it starts. */
static struct span code_within(struct code_pages pages, size_t index, struct span span)
{
    const ElfW(Phdr) *segment = &pages.segments[index];
    uintptr_t start = pages.base + segment->p_vaddr;
    return is_code(segment)
               ? (struct span){MAX(span.start, start), MIN(span.end, start + segment->p_filesz)}
               : (struct span){0};
}

struct span code_span(struct code_pages pages)
{
    struct span span = {UINTPTR_MAX, 0};
    for (size_t i = 0; i < pages.segment_count; i++) {
        struct span part = code_within(pages, i, (struct span){0, UINTPTR_MAX});
        if (part.start < part.end)
            span = (struct span){MIN(span.start, part.start), MAX(span.end, part.end)};
    }
    return span;
}

static bool reaches(struct span span, uintptr_t start, size_t size, uint64_t reach)
{
    return MAX(span.end, start + size) - MIN(span.start, start) <= reach;
}

static void *map_at(uintptr_t hint, struct span span, size_t size, uint64_t reach)
{
    hint -= hint % (uintptr_t)getpagesize();
    void *memory =
        mmap((void *)hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (reaches(span, (uintptr_t)memory, size, reach))
        return memory;
    munmap(memory, size);
    return NULL;
}

/* Below the code if not by chance near it. Above an executable, its heap has to grow: so that comes
 * last, and from as far up as possible. */
void *code_map_near(struct span span, size_t size, uint64_t reach)
{
    void *memory = map_at(0, span, size, reach);
    for (uintptr_t tries = 1; !memory && tries < NEAR_TRIES; tries++) {
        uintptr_t distance = size + tries * NEAR_STEP;
        if (distance >= span.start || !reaches(span, span.start - distance, size, reach))
            break;
        memory = map_at(span.start - distance, span, size, reach);
    }
    for (uintptr_t tries = 1; !memory && tries < NEAR_TRIES; tries++) {
        uintptr_t distance = size + tries * NEAR_STEP;
        if (distance + (span.end - span.start) >= reach)
            break;
        memory = map_at(span.start + reach - distance, span, size, reach);
    }
    return memory;
}

bool code_protect(struct code_pages pages, struct span span, bool writable)
{
    int guard = pages.has_bti && getauxval(AT_HWCAP2) & CPU_HAS_BTI ? GUARDED_PAGES : 0;
    bool done = true;
    for (size_t i = 0; i < pages.segment_count; i++) {
        struct span part = code_within(pages, i, span);
        if (part.start >= part.end)
            continue;
        part.start -= part.start % (uintptr_t)getpagesize();
        int write = writable || pages.segments[i].p_flags & PF_W ? PROT_WRITE : 0;
        done &= !mprotect((void *)part.start, part.end - part.start,
                          PROT_READ | PROT_EXEC | write | guard);
    }
    return done;
}

void code_flush(struct code_pages pages, struct span span)
{
    for (size_t i = 0; i < pages.segment_count; i++) {
        struct span part = code_within(pages, i, span);
        if (part.start < part.end)
            __builtin___clear_cache((char *)part.start, (char *)part.end);
    }
}

const char *code_failure(int error)
{
    return error == ENOMEM ? "there is no memory to copy its code to"
                           : "the system forbids writing to code; lift MemoryDenyWriteExecute, or "
                             "allow SELinux's execmem and execmod";
}
