/* Which functions should be on. Context: the `choose` of modules_update(), which then acts on it.
 */
#ifndef RUNTIME_SITES_CHOICES_H
#define RUNTIME_SITES_CHOICES_H

#include "runtime/sites/modules.h"

/* Takes up the filters of session_options, and with `reset`, switches all on or off by them. */
int choices_configure(bool reset);

/* Applies the filters, and the switching so far, to a module that has just been loaded. */
void choices_admit(struct module *module);

struct switch_request {
    const option_globs *globs; /* NULL: all that the filters allow, or all for off. */
    bool on;
    const char *unmatched; /* A glob that matches nothing; then -ENOENT, unless some other does. */
};

/* Takes a switch_request. Returns how many functions changed, or -errno. */
int choices_switch(void *request);

/* Changes no choice, but has every sled looked at again. */
int choices_repeat(void *unused);

/* Switches a range of one module's functions. */
void choices_set(struct module *module, uint32_t first, uint32_t end, bool on);

/* The budget's switch. False if the function is pinned, off or unloaded, or no function. */
bool choices_throttle(uint32_t id, bool throttled);

/* Sets a function's or a scope's flags for the triggers. Returns whether one watches it. */
bool choices_watch(uint32_t id, const char *name);

/* Notes in the pool which globs of the options have matched so far. */
void choices_note_matches(struct session *session);

struct choice_counts {
    uint32_t on, throttled;
};
struct choice_counts choices_count(void);

#endif
