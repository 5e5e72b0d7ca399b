/* Reads the YAML traces and maps of llvm-xray. Both return NULL, or why they cannot, perhaps in
 * `trouble`. The descriptor stays the caller's. */
#ifndef TOOLS_TRACE_YAML_INPUT_H
#define TOOLS_TRACE_YAML_INPUT_H

#include "tools/names/symbols.h"

const char *yaml_read_trace(struct fdr_log *log, int fd, struct text *trouble);
const char *yaml_read_map(struct symbols *symbols, int fd, struct text *trouble);

/* The values of `kind`. A record's are in the order of enum fdr_function_kind,
 * then custom and typed events; a sled's in that of enum sled_kind. */
extern const char *const yaml_record_kinds[6], *const yaml_sled_kinds[6];

#endif
