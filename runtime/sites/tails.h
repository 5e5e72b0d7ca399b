/* Knows where tail calls lead, for the events and for the choices. Context: modules_update(). */
#ifndef RUNTIME_SITES_TAILS_H
#define RUNTIME_SITES_TAILS_H

#include "runtime/sites/module.h"

/* Why a function brings its tail targets in, or is not brought in. For id_tables->tails. */
enum {
    TAILS_NAMED_BY_OPTION = 1, /* By `only` or a trigger. */
    TAILS_SKIPPED = 2,
    TAILS_SWITCHED_ON = 4, /* These two by a glob. */
    TAILS_SWITCHED_OFF = 8,
    TAILS_JUST_SWITCHED_ON = 16, /* So it overrules the earlier switching of its targets. */
    TAILS_BY_OPTIONS = TAILS_NAMED_BY_OPTION | TAILS_SKIPPED,
};

/* Set, for good, along with the first mark that brings targets in. */
extern HIDDEN bool tails_have_roots;

/* Sets CHOICE_BROUGHT for just those functions that a named one which is on may reach by jumps. */
void tails_bring_targets(void);

/* Before a function goes on: lets tail sleds find it, and its own find their targets. */
void tails_prepare(struct module *module, uint32_t function);

/* For a module that has been unloaded. */
void tails_forget(const struct module *module);

/* Lets targets_find() know every function. */
void tails_list_functions(void);

#endif
