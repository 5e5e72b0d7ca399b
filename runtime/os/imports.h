/* Reads and redirects what a loaded module takes from other libraries. */
#ifndef RUNTIME_OS_IMPORTS_H
#define RUNTIME_OS_IMPORTS_H

#include "patcher/live.h"

struct redirection {
    const char *name;
    void (*replacement)(void);
    void *_Atomic original;       /* Imports are left alone while this is NULL. */
    const char *_Atomic provider; /* If set, only modules that need this library bind to it. */
};

/* False while another thread's dlopen() is at work on the module. It takes no lock. */
bool imports_are_relocated(const struct dl_phdr_info *loaded);

/* The module must have been relocated. Without `on`, it gets the originals back.
 * Async-signal-safe. */
void imports_redirect(const struct live_code *module, const struct redirection *redirections,
                      size_t count, bool on);

/* The function that a slot of the file's linkage table is for, or NULL. */
const char *imports_name_of_slot(struct code_pages file, uintptr_t slot);

/* How many definitions of this name the file offers to the loader; 2 if it cannot be searched. Sets
 * the address if one is a plain function. */
uint32_t imports_find_function(struct code_pages file, const char *name, uintptr_t *address);

/* Whether it has a dynamic symbol whose name ends so. */
bool imports_have(const struct live_code *module, const char *name);

/* Whether it needs a library whose name starts so. */
bool imports_need(const struct live_code *module, const char *prefix);
bool imports_link_map_needs(const struct link_map *module, const char *prefix);

/* Whether it takes a function of this name from some library. */
bool imports_link_map_uses(const struct link_map *module, const char *name);

#endif
