/* Lists the functions that have no sleds, and whether detours can trace each. */
#ifndef TOOLS_SLEDS_SLEDLESS_H
#define TOOLS_SLEDS_SLEDLESS_H

#include "tools/base/flags.h"
#include "tools/sleds/binary.h"
#include "tools/sleds/selection.h"

struct sledless_request {
    const char *path;
    struct words debug_dirs;
    const struct selection *selection;
    bool left_out_only, keeps_raw_names;
};

/* Ends the process with a message if the file as a whole cannot be patched. */
void sledless_list(struct binary *binary, const struct sledless_request *request);

#endif
