/* Memory that is not the program's heap. Async-signal-safe. NULL means that there is none. */
#ifndef RUNTIME_OS_MEMORY_H
#define RUNTIME_OS_MEMORY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

/* Every page size is a multiple of this. */
enum { SMALLEST_PAGE = 4096 };

void *map_zeros(size_t size);

/* Zeros that are never freed, on cache lines of their own. Small pieces share pages. */
void *take_zeros(size_t size);

/* Has the kernel compare a word that may have been unmapped. */
enum word_comparison { WORD_EQUAL, WORD_DIFFERS, WORD_UNREADABLE };
enum word_comparison compare_safely(const volatile uint32_t *word, uint32_t value);

#endif
