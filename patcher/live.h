/* Switches the functions of code that this process has loaded, while other threads run it: by their
 * sleds, or by detours to stubs that have sleds. The caller keeps the code mapped, and makes one
 * call at a time. Only live_open() allocates, unless `luge attach` is at work. */
#ifndef PATCHER_LIVE_H
#define PATCHER_LIVE_H

#include "patcher/arch.h"
#include "patcher/code_pages.h"

#include <link.h>

/* A function's sleds switch in two groups. Event sleds go with the entries. */
enum { LIVE_ENTRIES = 1, LIVE_EXITS = 2, LIVE_ALL = LIVE_ENTRIES | LIVE_EXITS };

/* Wanted besides the groups: keep the function's detours in, even with both groups off. On x86-64
 * they can come out at any time, but most can go in only while no other thread runs the code. */
enum { LIVE_READY = 4 };

/* By sled kind; for a tail sled before a conditional jump; and by kind again for a sled that has
 * stepped over a red zone. */
enum {
    TRAMPOLINE_CONDITIONAL = SLED_ENTRY_WITH_ARGUMENT + 1,
    TRAMPOLINE_RED_ZONE,
    TRAMPOLINE_COUNT = TRAMPOLINE_RED_ZONE + TRAMPOLINE_CONDITIONAL,
};

/* What else is known of a function. */
enum {
    LIVE_PREPARED = 4,
    LIVE_REFUSED = 8,
    LIVE_IN_LOOP = 16,
    LIVE_DETOURED = 32,
    LIVE_STUCK = 64, /* It is wanted, but its detours cannot go in. */
};

struct live_head {
    uint32_t now, off, on;
};

struct live_code {
    /* The caller sets these. */
    const struct sled_map *map;
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uint32_t first_id;
    void (*const *trampolines)(void);
    bool is_alone; /* No other thread is running the code, or has stopped in it. */

    struct detours *detours; /* With these, the map's sleds, base and segments are the stubs'. */
    struct span first_code;  /* The first segment of code, which is mostly the only one. */
    uint8_t *states;         /* By function. */
    struct live_head *heads; /* By sled. */
    struct sled_original *originals; /* By sled; NULL until one is kept. */
    uint8_t head_sizes[SLED_KIND_COUNT];
    struct sled_slot *slots;
    size_t slot_count, slots_used;
    const uint8_t *witness; /* A sled that we rewrote, and bytes of its body. */
    uint32_t witness_body;

    bool flushes_each_sled; /* Rather than all the code between the first and the last. */

    uint32_t refused;          /* How many functions, so far. */
    uint32_t refused_function; /* The latest, and why. */
    const char *refusal;
    const char *event_refusal; /* Why an event sled stays off, if any does. */
    uint32_t disturbed;        /* Sleds that could not go on, as someone else had changed them. */
    uint32_t stuck;            /* How often a function has become LIVE_STUCK. */
};

/* The segment of this type that holds the address, or NULL. */
const ElfW(Phdr) * live_segment_at(const struct live_code *code, uintptr_t address, uint32_t type);

/* The file that holds the functions, whether they have sleds or detours. */
struct code_pages live_file(const struct live_code *code);

/* Where a sled's tail call leads, as far as the code tells; or zeros. A target that is read from
 * memory is what the `slot` there holds just now. */
struct live_jump {
    uintptr_t target, slot;
};
struct live_jump live_tail_jump(const struct live_code *code, uint32_t sled);

/* False without memory. */
bool live_open(struct live_code *code);
/* For code that has been unloaded. */
void live_close(struct live_code *code);

/* Gives each function from `first` up to `end` the groups in wanted[function]. A function with a
 * sled that fails its check is refused whole. Returns NULL, or why nothing could be written. */
const char *live_switch(struct live_code *code, const uint8_t *wanted, uint32_t first,
                        uint32_t end);

/* Has `luge attach` put back every byte that we have changed in functions that are off; see
 * edits.h. Returns how many of them a thread was in the way of. */
uint32_t live_undo(struct live_code *code);

/* Where the function is in memory. */
uintptr_t live_function_address(const struct live_code *code, uint32_t function);

/* The groups that are on. */
static inline uint8_t live_groups(const struct live_code *code, uint32_t function)
{
    return code->states[function] & LIVE_ALL;
}

/* Whether a function that has been on may jump back to its own entry sled. */
static inline bool live_entry_may_repeat(const struct live_code *code, uint32_t function)
{
    return code->states[function] & LIVE_IN_LOOP;
}

/* Whether the same file has been loaded anew at the same address. */
bool live_was_reloaded(const struct live_code *code);

/* False if that is not known. */
bool live_has_one_thread(void);

/* Returns once every thread has passed a full barrier, and fetches instructions anew. */
void live_synchronize(void);

#endif
