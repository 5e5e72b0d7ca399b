/* Tells modules apart, and shares their names with the pool. Context: the control lock. */
#ifndef RUNTIME_SITES_MODULE_FILE_H
#define RUNTIME_SITES_MODULE_FILE_H

#include "runtime/event/sink.h"
#include "runtime/sites/module.h"

/* Differs for different files, as far as their headers and build ids tell. */
uint64_t module_fingerprint(const struct dl_phdr_info *loaded);

/* Notes what module_is_still_loaded() compares with. That asks nothing of the loader. */
void module_note_headers(struct module *module);
bool module_is_still_loaded(const struct module *module);

/* Differs for different sets of names. */
uint64_t module_key(const struct module *module);

/* Adds the module's names block to the pool, unless some process has. Returns its offset, or 0 if
 * there is no room. */
uint64_t module_add_names(const struct module *module, struct pool *pool);

/* If the module is stripped, asks the recorder for the names in its debug file, once. */
void module_seek_names(struct module *module);

#endif
