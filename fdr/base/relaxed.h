/* Loads and stores of shared words that order nothing else. */
#ifndef FDR_BASE_RELAXED_H
#define FDR_BASE_RELAXED_H

#include <stdatomic.h>

#define PEEK(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define POKE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

#endif
