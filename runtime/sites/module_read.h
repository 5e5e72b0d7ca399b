/* Finds and reads the file that a loaded module came from. Context: the control lock. */
#ifndef RUNTIME_SITES_MODULE_READ_H
#define RUNTIME_SITES_MODULE_READ_H

#include "runtime/sites/module.h"

/* Sets `path` and `map`. Returns NULL, or why the module cannot be traced. These reasons may pass:
 */
extern const char module_no_descriptor[], module_no_libelf[];
const char *module_read(struct module *module, const struct dl_phdr_info *loaded);

#endif
