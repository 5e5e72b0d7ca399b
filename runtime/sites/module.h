/* The executable and the libraries that are loaded, with their sleds. Context: the control lock. */
#ifndef RUNTIME_SITES_MODULE_H
#define RUNTIME_SITES_MODULE_H

#include "fdr/protocol/plan_question.h"
#include "patcher/live.h"
#include "runtime/os/attributes.h"

#include <sys/param.h>

/* A file with sleds. It keeps its ids, however often it is loaded. */
struct library {
    uint64_t key;
    uint32_t first_id;
    uint32_t function_count;
    uint32_t described_in;         /* A sink's number. */
    struct module *_Atomic module; /* NULL while it is not loaded. */
    struct library *next;
};

struct module {
    /* Each dlopen() looks at these in every module, so they lie together. */
    struct module *next;
    struct library *library;         /* NULL without sleds. */
    struct module *file;             /* Set if this module is that one's functions without sleds. */
    uint32_t dirty_first, dirty_end; /* Functions whose sleds may not be as chosen. */
    struct span code_span;           /* Of its file. */
    const char *loaded_name;         /* The loader's. */
    uint32_t detours_sought_in;      /* A sink's number. */
    bool hooked;
    bool has_not_run; /* The dlopen() that brings it in has not begun its constructors. */

    char *path;
    uint64_t fingerprint;
    uint64_t headers_hash, notes_hash;
    struct live_code code; /* Its base and segments are set for every module. */
    struct sled_map map;
    uint32_t names_sought_in; /* A sink's number. */
    uint32_t refusals_told;
    bool trouble_told;
    bool has_targets; /* Tail sleds can find its functions. */

    /* For `patch`; see detours/detoured.h. */
    char *real_path;
    struct file_id file_id; /* Zeros unless it was read through a descriptor. */
    uint32_t stuck_told;

    /* See values/recipes.h. The first two are the file's. */
    struct book *book;
    uint32_t book_version, given_version;
};

static inline void module_mark_dirty(struct module *module, uint32_t first, uint32_t end)
{
    module->dirty_first = module->dirty_end ? MIN(module->dirty_first, first) : first;
    module->dirty_end = MAX(module->dirty_end, end);
}

/* In the loader's order. */
extern HIDDEN struct module *all_modules;

/* Those with sleds or detours. */
#define FOR_EACH_MODULE(each)                                               \
    for (struct module * (each) = all_modules; each; (each) = (each)->next) \
        if ((each)->library)

#endif
