/* Finds the function that a tail call jumps to. sites/tails.c fills the table. */
#ifndef RUNTIME_EVENT_TARGETS_H
#define RUNTIME_EVENT_TARGETS_H

#include "fdr/base/hash.h"
#include "read_jump.h"
#include "runtime/event/arch/arch.h"
#include "runtime/event/process.h"

#include <stdatomic.h>

/* Set in an id whose entry logs its first argument. */
enum { TARGET_TAKES_ARGUMENT = ID_LIMIT };

/* A hash table that is never full. One that has been outgrown stays mapped. */
struct targets {
    size_t mask, used;
    struct target {
        /* Of a function, or of a slot that the loader will bind to it. Released after the id. */
        _Atomic uintptr_t address;
        _Atomic uint32_t id; /* 0 once it is unloaded. */
        uint32_t owner;      /* The first id of the file that holds the address. */
    } places[];
};

static inline size_t targets_start(uintptr_t address)
{
    return hash_word(0, address);
}

/* The place with this address, or else the free one where it belongs. */
static inline struct target *targets_place(struct targets *table, uintptr_t address)
{
    for (size_t at = targets_start(address);; at++) {
        struct target *place = &table->places[at & table->mask];
        uintptr_t there = atomic_load_explicit(&place->address, memory_order_acquire);
        if (there == address || !there)
            return place;
    }
}

/* An id, perhaps with TARGET_TAKES_ARGUMENT, or 0. */
static inline uint32_t targets_find(uintptr_t address)
{
    struct targets *table = atomic_load_explicit(&process.targets, memory_order_acquire);
    struct target *place = table ? targets_place(table, address) : NULL;
    /* A free place may be filled meanwhile. */
    return place && atomic_load_explicit(&place->address, memory_order_acquire) == address
               ? PEEK(place->id)
               : 0;
}

static inline uint32_t targets_find_by_slot(uintptr_t slot)
{
    uint32_t id = targets_find(*(const volatile uintptr_t *)slot);
    return id ? id : targets_find(slot);
}

static inline bool add_register(uintptr_t *sum, const uintptr_t *saved, int number, int shift)
{
    if (number == JUMP_NO_REGISTER)
        return true;
    if (!arch_saved_places[number])
        return false;
    *sum += saved[arch_saved_places[number] - 1] << shift;
    return true;
}

/* As targets_find(), for the jump that this thread is about to take. It reads only what the CPU is
 * about to read. */
static inline uint32_t target_of_jump(const uint8_t *code, const uintptr_t *saved)
{
    struct jump jump = jump_read(code);
    uintptr_t address = jump.offset;
    if (!add_register(&address, saved, jump.base, 0) ||
        !add_register(&address, saved, jump.index, jump.shift) || !address)
        return 0;
    uint32_t id = targets_find(jump.loads ? *(const volatile uintptr_t *)address : address);
    /* A pointer may lead to code that can be run but not read. */
    if (id || jump.loads || jump_uses_registers(jump))
        return id;
    uintptr_t slot = jump_stub_slot((const uint8_t *)address);
    return slot ? targets_find_by_slot(slot) : 0;
}

#endif
