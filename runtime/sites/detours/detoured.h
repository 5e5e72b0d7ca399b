/* The functions that `patch` traces in a file are a module of their own, which follows the file's
 * in the list. Context: the control lock. */
#ifndef RUNTIME_SITES_DETOURS_DETOURED_H
#define RUNTIME_SITES_DETOURS_DETOURED_H

#include "runtime/sites/module.h"

/* Whether one of the colon-separated FILEs picks a loaded file. */
bool detoured_are_wanted(const char *files);

/* Gives a blank module the functions of `file`, with a plan from the recorder. Returns NULL, or why
 * it cannot. */
const char *detoured_read(struct module *module, struct module *file);

/* Whether the option picks this file's module, and it has not been tried in this recording. */
bool detoured_is_due(struct module *file);

/* Sets CHOICE_ABSENT for exactly those of its functions that are not to be traced. */
void detoured_choose(const struct module *module, uint8_t *choices);

/* Warns of what detoured_choose() has had to leave out since the last time. */
void detoured_tell_left_out(void);

/* Warns if the process has detours, and also code that is in no file. */
void detoured_tell_of_generated_code(void);

/* Whether no other thread can be in the module's code. */
bool detoured_is_alone(const struct module *module);

#endif
