/* Gives each function and scope one identity, whatever ids it has in processes and logs. */
#ifndef TOOLS_TRACE_FUNCTIONS_REGISTRY_H
#define TOOLS_TRACE_FUNCTIONS_REGISTRY_H

#include "tools/trace/source.h"

/* Sets source->registry, from the logs' blocks and --instr_map. Says why and returns false if the
 * map cannot be read or belongs to another program. */
bool registry_open(struct trace *trace);
void registry_close(struct trace *trace);

/* The index in trace->functions of what this id means in this image. Adds it if it is new. */
uint32_t register_function(struct trace *trace, struct log *log, uint32_t image, uint32_t id);

#endif
