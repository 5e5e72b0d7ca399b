/* A book is this process's copy of the recorder's recipes for one loaded file. Events may be using
 * it at any time, so it is never freed; one with the same contents is used again. Context: the
 * control lock. NULL is an empty book. */
#ifndef RUNTIME_SITES_VALUES_BOOK_H
#define RUNTIME_SITES_VALUES_BOOK_H

#include "runtime/event/values/locks.h"
#include "runtime/sites/module.h"

/* Warns if the recorder gives none. */
struct book *book_open(struct module *file, uint64_t added_size);
void book_close(struct book *book);

/* For the function at this link-time address, or NULL. */
const struct recipe *book_find(const struct book *book, uint64_t address);

/* Gives the function a recipe with ROLE_CONTINUES. False if it has a role. */
bool book_add_continuation(struct book *book, uint64_t address);

#endif
