/* Gets libluge into the programs that `luge record` runs. */
#ifndef TOOLS_RECORD_PRELOAD_H
#define TOOLS_RECORD_PRELOAD_H

#include "fdr/protocol/options.h"

/* Sets LD_PRELOAD and its kin in this process, for the command to inherit. Ends the process if
 * Luge's libraries are missing. */
void preload_set_environment(const struct options *options);

#endif
