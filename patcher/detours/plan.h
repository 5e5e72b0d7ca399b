/* A plan says how to trace the functions of one file that have no sleds. `luge` makes it, and a
 * process only compares and writes its bytes. docs/patching.md explains the terms. */
#ifndef PATCHER_PLAN_H
#define PATCHER_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PLAN_VERSION = 1, WINDOW_SIZE_MAX = 6, CACHE_LINE_SIZE = 64 };

/* The functions, windows, sleds, links and stubs follow, in that order. Addresses are link-time
 * addresses, and the stubs are linked as if they lay at address 0. */
struct plan_header {
    uint32_t version;
    uint32_t function_count, window_count, sled_count, link_count;
    uint32_t stubs_size;
    /* The stubs are code up to the first of these offsets. */
    uint32_t frame_index;  /* In the form of .eh_frame_hdr. */
    uint32_t island_index; /* The same, for the islands. */
    uint32_t frames;       /* In the form of .eh_frame, up to the end. */
    uint32_t unused;
    uint64_t low, high; /* Every address that the stubs refer to, or are reached from. */
};

struct plan_range {
    uint64_t address;
    uint64_t size;
};

/* By address. One that is left out has no windows and no sleds. */
struct plan_function {
    struct plan_range parts[2]; /* The second is its cold part, and may be empty. */
    uint64_t sum;               /* See plan_sum(). */
    uint32_t first_window, window_count;
    uint32_t first_sled, sled_count;
};

enum {
    WINDOW_LEADS_TO_STUB = 1, /* Its last four bytes are a link. Otherwise it leads to an island. */
    WINDOW_SPLITS = 2,        /* It may not go in while another thread could be running it. */
    WINDOW_STAYS = 4,         /* It may not come out again. These come first in their function. */
};

/* Bytes of the file's code, and the jump that replaces them. */
struct plan_window {
    uint64_t address;
    uint8_t original[WINDOW_SIZE_MAX], jump[WINDOW_SIZE_MAX];
    uint8_t size;
    uint8_t flags;
    uint16_t unused;
};

struct plan_sled {
    uint32_t offset; /* In the stubs. */
    uint32_t kind;
};

/* An .eh_frame_hdr. Its offsets count from its start. */
struct plan_index {
    uint8_t version, encodings[3];
    int32_t frames;
    uint32_t count;
    struct plan_index_entry {
        int32_t code, frame; /* By code. */
    } entries[];
};

/* The last entry whose code starts at or below the address; or NULL. */
const struct plan_index_entry *plan_index_find(const struct plan_index *index, uintptr_t address);

/* A plan's tables, wherever they lie. */
struct plan {
    const struct plan_header *header;
    const struct plan_function *functions;
    const struct plan_window *windows;
    const struct plan_sled *sleds;
    const uint32_t *links; /* Offsets in the stubs of four bytes that refer to the file. */
    const uint8_t *stubs;
    size_t size;
};

/* `bytes` are aligned to 8, and may go on after the plan. False if they are no plan. */
bool plan_view(struct plan *plan, const void *bytes, size_t size);

/* Of a function's code, so that one that differs from its file is left alone. */
uint64_t plan_sum(const struct plan_function *function, const void *hot, const void *cold);

/* What a CPU port supplies. */
struct link_arch {
    uint64_t reach;
    /* Moves what a link refers to, by a distance that is whole pages if it refers to a page. */
    void (*shift)(uint8_t *link, uint64_t distance);
};

extern const struct link_arch link_arch_x86_64, link_arch_aarch64;

#endif
