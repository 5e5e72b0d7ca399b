/* The pages of a file that this process has loaded: writing to its code, and memory near it. */
#ifndef PATCHER_CODE_PAGES_H
#define PATCHER_CODE_PAGES_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct span {
    uintptr_t start, end;
};

static inline bool span_holds(struct span span, uintptr_t address)
{
    return span.start <= address && address < span.end;
}

struct code_pages {
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    bool has_bti;
};

/* The segment of this type that holds the address, or NULL. */
const ElfW(Phdr) * code_segment_at(struct code_pages pages, uintptr_t address, uint32_t type);

/* How many bytes of readable code there are from this address on. */
size_t code_available(struct code_pages pages, uintptr_t address);

/* From the first byte of code to the last. */
struct span code_span(struct code_pages pages);

/* Readable and writable memory that is within `reach` of all of `span`, or NULL. */
void *code_map_near(struct span span, size_t size, uint64_t reach);

/* Other threads go on running the code, so it stays executable throughout. */
bool code_protect(struct code_pages pages, struct span span, bool writable);

/* Makes the CPU fetch what has been written. */
void code_flush(struct code_pages pages, struct span span);

/* In words, from the errno of code_protect(). */
const char *code_failure(int error);

extern const char code_no_memory_near[];

#endif
