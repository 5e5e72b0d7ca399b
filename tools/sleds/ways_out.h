/* Looks in a function's machine code for returns and tail calls that have no sled. */
#ifndef TOOLS_SLEDS_WAYS_OUT_H
#define TOOLS_SLEDS_WAYS_OUT_H

#include "tools/sleds/binary.h"

struct ways_out {
    uint64_t *unrecorded; /* Their addresses. The caller frees this. */
    size_t count;
    bool is_complete; /* False if not all of the function's control flow is known. */
};

struct ways_out ways_out_find(struct binary *binary, uint32_t function);

#endif
