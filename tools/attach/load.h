/* Gets libluge into the target, which need not be able to see our files. */
#ifndef TOOLS_ATTACH_LOAD_H
#define TOOLS_ATTACH_LOAD_H

#include <stdint.h>

/* Returns the address of ATTACH_FUNCTION. Context: between calls_begin() and calls_end(). */
uint64_t load_luge(void);

#endif
