/* Gets each file's recipes from the recorder, and gives them to its functions. Context: the control
 * lock. */
#ifndef RUNTIME_SITES_VALUES_RECIPES_H
#define RUNTIME_SITES_VALUES_RECIPES_H

#include "fdr/protocol/options.h"
#include "runtime/event/sink.h"
#include "runtime/sites/module.h"

/* Bit `first_number` of the outcome stands for the first value of `args`. */
void recipes_configure(const struct options *options, size_t first_number);

/* `luge on` has added so many bytes of values to the recorder's `args`. */
void recipes_note_added(uint64_t size);

bool recipes_want_libcalls(void);
bool recipes_is_libcall(const struct module *module, uint32_t function);

/* Gives the libcalls the names that programs call them by, in place of the library's own. */
void recipes_name_libcalls(struct module *module);

/* Before sleds are switched, and after. */
void recipes_update(bool imports_are_hooked);
void recipes_follow_toggles(void);

/* Adds the layouts that the sink's pool lacks. */
void recipes_describe(struct sink *sink);

/* For a module that is being unloaded. */
void recipes_forget(const struct module *module);

#endif
