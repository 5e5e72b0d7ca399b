/* Adds XRay's sleds and their map to GCC's assembly. */
#ifndef TOOLS_CC_GCC_REWRITE_H
#define TOOLS_CC_GCC_REWRITE_H

#include "tools/cc/gcc/assembly.h"
#include "tools/cc/gcc/choice.h"

/* `assembly` was written with -dp, and is cut up in place. */
void rewrite(char *assembly, const struct dialect *dialect, const struct choice *choice,
             struct facts_table facts, FILE *out);

#endif
