/* Tells modules apart, and puts their names in the log. Context: the control lock. */
#ifndef RUNTIME_SITES_MODULE_FILE_H
#define RUNTIME_SITES_MODULE_FILE_H

#include "runtime/sites/modules.h"

/* Differs for different files, as far as their headers and build ids tell. */
uint64_t module_fingerprint(const struct dl_phdr_info *loaded);

/* Differs for different sets of names. */
uint64_t module_key(const struct module *module);

/* Adds the module's names block to the pool, unless some process has. False if there is no room. */
bool module_add_names(const struct module *module, struct pool *pool);

#endif
