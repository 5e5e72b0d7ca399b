/* Makes the functions of a plan ready for live_switch(). */
#ifndef PATCHER_DETOURS_H
#define PATCHER_DETOURS_H

#include "patcher/code_pages.h"
#include "patcher/live.h"

/* Stands in for live_open(), for a `code` that has only its trampolines. `bytes` are a plan for
 * `file`, and then each of its functions' names, zero-terminated. `map` has the file's machine, and
 * gets the functions; those that are left out have no sleds. Returns NULL, or why it cannot; call
 * live_close() and sled_map_free() either way. */
const char *detours_open(struct live_code *code, struct sled_map *map, struct code_pages file,
                         const void *bytes, size_t size);

/* Whether a function whose detours are out could get them back while other threads run. */
bool detours_can_return(const struct live_code *code, uint32_t function);

#endif
