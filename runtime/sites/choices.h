/* Which functions should be on. Context: the `choose` of modules_update(), which then acts on it.
 */
#ifndef RUNTIME_SITES_CHOICES_H
#define RUNTIME_SITES_CHOICES_H

#include "fdr/protocol/options.h"
#include "runtime/sites/module.h"

/* Takes up the filters, and with `reset`, switches all on or off by them. The options must last
 * until the next call. */
int choices_configure(const struct options *options, bool reset);

/* Libraries that are loaded from now on stay off. It frees nothing. */
void choices_forget(void);

/* Applies the filters, and the switching so far, to a module that has just been loaded. */
void choices_admit(struct module *module);

struct switch_request {
    const option_globs *globs; /* NULL: all that the filters allow, or all for off. */
    bool on;
    const char *unmatched; /* A glob that matches nothing; then -ENOENT, unless some other does. */
    _Atomic uint64_t *matched; /* If given, gets a bit for each of the first globs that match. */
};

/* Takes a switch_request. Returns how many functions changed, or -errno. */
int choices_switch(void *request);

/* Changes no choice, but has every sled looked at again. */
int choices_repeat(void *unused);

/* Switches a range of one module's functions. */
void choices_set(struct module *module, uint32_t first, uint32_t end, bool on);

/* The budget's switch. False if the function is pinned, off or unloaded, or no function. */
bool choices_throttle(uint32_t id, bool throttled);

/* For a function that the budget has switched off again and again. Its detours come out, even if
 * they cannot go back in. */
void choices_drop(uint32_t id);

/* Whether the function's detours are to be in while it is off, so that it can be switched on. */
bool choices_keep_ready(const struct module *module, uint32_t function);

struct choice_counts {
    uint32_t on, throttled;
};
struct choice_counts choices_count(void);

#endif
