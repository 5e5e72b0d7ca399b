/* The executable and the libraries that are loaded, with their sleds. Context: the control lock. */
#ifndef RUNTIME_SITES_MODULES_H
#define RUNTIME_SITES_MODULES_H

#include "patcher/live.h"
#include "runtime/session/session.h"

enum { XRAY_FUNCTION_BITS = 24, XRAY_OBJECTS = 256 };

/* A file with sleds. It keeps its ids, however often it is loaded. */
struct library {
    uint64_t key;
    uint32_t first_id;
    uint32_t function_count;
    uint32_t described_in;         /* A session's pool_number. */
    struct module *_Atomic module; /* NULL while it is not loaded. */
    struct library *next;
};

struct module {
    struct module *next;
    char *path;
    uint64_t fingerprint;
    struct live_code code; /* Its base and segments are set for every module. */
    struct sled_map map;
    struct library *library;         /* NULL without sleds. */
    uint32_t dirty_first, dirty_end; /* Functions whose sleds may not be as chosen. */
    uint32_t refusals_told;
    bool trouble_told;
    bool hooked;
};

struct module *modules_first(void);
/* Those with sleds. */
#define FOR_EACH_MODULE(each)                                                   \
    for (struct module * (each) = modules_first(); each; (each) = (each)->next) \
        if ((each)->library)

/* Catches up with the loader, calls `choose` if it is given, and switches the sleds to match; no
 * library is unloaded meanwhile. Returns what `choose` did, or -errno if sleds could not be
 * written. */
int modules_update(int (*choose)(void *), void *argument);

/* Whether modules_update() has ever run. Context: any. */
bool modules_are_watched(void);

/* Tells that the library at this address has just been loaded. */
void modules_note_load(void *address);

/* Whether any module has sleds, or is linked with Luge. */
bool modules_want_tracing(void);
uint32_t modules_function_count(void);

/* Adds the names that the session's pool lacks. */
void modules_describe(struct session *session);

/* By XRay's number for it, or NULL. Context: any. */
const struct library *modules_library(uint32_t object);
uint32_t modules_object_count(void);

#endif
