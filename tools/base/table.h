/* A hash table from 64-bit keys to numbers above 0. All zero is empty. */
#ifndef TOOLS_BASE_TABLE_H
#define TOOLS_BASE_TABLE_H

#include "fdr/base/hash.h"

#include <stddef.h>
#include <stdint.h>

struct table {
    struct __attribute__((packed, aligned(4))) table_slot {
        uint64_t key;
        uint32_t value;
    } *slots;
    size_t count, capacity;
};

static inline struct table_slot *table_find(const struct table *table, uint64_t key)
{
    size_t at = key * HASH_FACTOR >> 1 >> __builtin_clzll(table->capacity);
    while (table->slots[at].value && table->slots[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

/* 0 if the key is absent. */
static inline uint32_t table_get(const struct table *table, uint64_t key)
{
    return table->count ? table_find(table, key)->value : 0;
}

void table_set(struct table *table, uint64_t key, uint32_t value);
void table_free(struct table *table);

/* A key for bytes. Different bytes may share one. */
uint64_t table_hash(const void *bytes, size_t size);

#endif
