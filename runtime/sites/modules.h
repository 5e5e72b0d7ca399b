/* Keeps the list of modules, their sleds and their imports up to date. Context: the control lock.
 */
#ifndef RUNTIME_SITES_MODULES_H
#define RUNTIME_SITES_MODULES_H

#include "runtime/event/sink.h"
#include "runtime/os/imports.h"
#include "runtime/sites/module.h"

enum { XRAY_FUNCTION_BITS = 24, XRAY_OBJECTS = 256 };

/* Catches up with the loader, calls `choose` if it is given, and switches the sleds to match; no
 * library is unloaded meanwhile. Returns what `choose` did, or -errno if sleds could not be
 * written. */
int modules_update(int (*choose)(void *), void *argument);

/* Whether modules_update() has ever run. Context: any. */
bool modules_are_watched(void);

/* Tells that libraries' _init() reaches us in this process. Context: any. */
void modules_note_announcement(void);

/* Tells that the library at this address has just been loaded. */
void modules_note_load(void *address);
/* Its constructors are about to run. */
void modules_end_load(void);

/* The imports to redirect. Context: any, before the first update. */
void modules_set_hooks(const struct redirection *hooks, size_t count);
/* From the next update on, they are redirected. */
void modules_want_hooks(void);

/* False in a static program. Context: any. */
bool modules_can_be_hooked(void);

/* Switches every sled off and gives every import back, calling neither malloc() nor the loader. So
 * it must come within an update, or between the next two, which keep libraries loaded. */
void modules_leave(void);
/* False if a library is being unloaded just now. */
bool modules_freeze(void);
void modules_thaw(void);

/* Around dlclose(). Context: any thread, without the control lock. */
void modules_before_unload(void);
void modules_after_unload(void);
void modules_after_fork(void);

/* Whether any module has sleds, or is linked with Luge. */
bool modules_want_tracing(void);
uint32_t modules_function_count(void);

/* Adds the names that the sink's pool lacks. */
void modules_describe(struct sink *sink);

/* By XRay's number for it, or NULL. Context: any. */
const struct library *modules_library(uint32_t object);
uint32_t modules_object_count(void);

#endif
