/* A quick hash for names and files. It does not resist an attacker. */
#ifndef FDR_BASE_HASH_H
#define FDR_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* 2^64 over the golden ratio. A product with it has well-mixed high bits. */
#define HASH_FACTOR 0x9e3779b97f4a7c15

static inline uint64_t hash_word(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * HASH_FACTOR;
    return sum ^ sum >> 32;
}

static inline uint64_t hash_bytes(uint64_t sum, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        sum = hash_word(sum, word);
    }
    for (word = size; size--;)
        word = word << 8 | *at++;
    return hash_word(hash_word(sum, word), 0);
}

#endif
