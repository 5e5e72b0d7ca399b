#include "runtime/sites/modules.h"
#include "fdr/pool/log/xray_ids.h"

#include "runtime/event/arch/arch.h"
#include "runtime/event/track.h"
#include "runtime/os/notice.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/detours/detoured.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/module_file.h"
#include "runtime/sites/module_read.h"
#include "runtime/sites/tails.h"
#include "runtime/sites/toggles.h"
#include "runtime/sites/values/recipes.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct module *all_modules;
static struct library *libraries;
static struct library *_Atomic objects[XRAY_OBJECTS];
static _Atomic uint32_t object_count = 1; /* 0 is the executable's. */
static _Atomic bool watched;
static bool some_module_links_luge;
static unsigned long long seen_loads, seen_unloads;
static void *just_loaded;
static bool is_in_load;
static _Atomic bool loads_are_announced;

static const struct redirection *hooks;
static size_t hook_count;
static bool wants_hooks;
static _Atomic uint32_t unloads;
static _Atomic bool is_frozen;

void modules_set_hooks(const struct redirection *redirections, size_t count)
{
    hooks = redirections;
    hook_count = count;
}

void modules_want_hooks(void)
{
    wants_hooks = true;
}

bool modules_can_be_hooked(void)
{
    return getauxval(AT_BASE) || (all_modules && all_modules->next);
}

bool modules_are_watched(void)
{
    return watched;
}

const struct library *modules_library(uint32_t object)
{
    return object < XRAY_OBJECTS ? objects[object] : NULL;
}

uint32_t modules_object_count(void)
{
    return object_count;
}

uint32_t modules_function_count(void)
{
    uint32_t count = 0;
    FOR_EACH_MODULE(module)
        for (uint32_t i = 0; i < module->map.function_count; i++)
            count += !(id_tables->choices[module->library->first_id + i] & CHOICE_ABSENT);
    return count;
}

bool modules_want_tracing(void)
{
    return libraries || some_module_links_luge;
}

static void describe(const struct module *module, struct sink *sink)
{
    struct library *library = module->library;
    if (library->described_in == sink->number)
        return;
    library->described_in = sink->number;
    struct xray_load_block block = {{library->key, 0, library->first_id},
                                    library->function_count,
                                    id_tables->packed[library->first_id]};
    bool ids_change = sink->needs_logger && block.first_xray_id >> XRAY_FUNCTION_BITS &&
                      block.first_xray_id < XRAY_ID_LIMIT;
    if (!module_add_names(module, &sink->pool) ||
        !tracks_add_name(sink, FDR_BLOCK_LOAD, &block,
                         ids_change ? sizeof block : sizeof block.load,
                         offsetof(struct fdr_load_block, image), ""))
        notice("the log has no room for the names of %s; free some disk space", module->path);
}

void modules_describe(struct sink *sink)
{
    FOR_EACH_MODULE(module)
        describe(module, sink);
    recipes_describe(sink);
}

static struct library *library_for(const struct module *module, bool is_executable)
{
    uint64_t key = module_key(module);
    uint32_t count = module->map.function_count;
    for (struct library *library = libraries; library; library = library->next)
        if (library->key == key && library->function_count == count && !library->module)
            return library;
    struct library *library = calloc(1, sizeof *library);
    if (!library || !(library->first_id = ids_allocate(count))) {
        free(library);
        return NULL;
    }
    library->key = key;
    library->function_count = count;
    if (!module->file && (is_executable || object_count < XRAY_OBJECTS)) {
        uint32_t object = is_executable ? 0 : object_count++;
        for (uint32_t i = 0; i < count; i++)
            id_tables->packed[library->first_id + i] = object << XRAY_FUNCTION_BITS | (i + 1);
        objects[object] = library;
    }
    library->next = libraries;
    return libraries = library;
}

static const char *open_sleds(struct module *module, bool is_executable)
{
    module->code.map = &module->map;
    module->code.trampolines = arch_trampolines;
    if (!module->file && !live_open(&module->code))
        return "out of memory";
    if (!(module->library = library_for(module, is_executable)))
        return "a process can trace 4,194,303 functions; build fewer with sleds";
    module->code.first_id = module->library->first_id;
    module->library->module = module;
    if (process.sink)
        describe(module, process.sink);
    choices_admit(module);
    return NULL;
}

static void unload(struct module **link)
{
    struct module *module = *link;
    *link = module->next;
    recipes_forget(module);
    if (module->library) {
        module->library->module = NULL;
        tails_forget(module);
    }
    live_close(&module->code);
    sled_map_free(&module->map);
    free(module->path);
    free(module->real_path);
    free(module);
}

/* NULL if it has to be tried again later. */
static struct module *load(const struct dl_phdr_info *loaded, uint64_t fingerprint,
                           bool is_executable)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    module->fingerprint = fingerprint;
    module->loaded_name = loaded->dlpi_name;
    module->code = (struct live_code){.base = loaded->dlpi_addr,
                                      .segments = loaded->dlpi_phdr,
                                      .segment_count = loaded->dlpi_phnum};
    module->code_span = code_span(live_file(&module->code));
    module_note_headers(module);
    const char *failure = module_read(module, loaded);
    if (!failure && module->map.function_count)
        failure = open_sleds(module, is_executable);
    /* Most libraries that cannot be read never had sleds. */
    bool links_luge = imports_need(&module->code, "libluge.so");
    if (failure && (links_luge || is_executable || module->map.function_count))
        warning("%s is not traced: %s", module->path ? module->path : loaded->dlpi_name, failure);
    some_module_links_luge |= links_luge;
    if (failure == module_no_descriptor || failure == module_no_libelf)
        unload(&module);
    return module;
}

/* NULL if it has none. */
static struct module *detours_of(const struct module *file)
{
    return file->next && file->next->file == file ? file->next : NULL;
}

static void add_detours(struct module *file)
{
    struct module *module = calloc(1, sizeof *module);
    if (!module)
        return;
    module->next = file->next;
    file->next = module;
    const char *failure = detoured_read(module, file);
    if (!failure)
        recipes_name_libcalls(module);
    if (!failure && module->map.function_count)
        failure = open_sleds(module, false);
    if (failure)
        warning("%s cannot be patched: %s", module->path ? module->path : file->path, failure);
    if (!module->library)
        unload(&file->next);
}

struct scan {
    struct module **link;
    bool after_unloads;
    bool is_first;
    bool trusts_announcements;
    bool is_in_dlopen; /* The modules so far have reached those that are being loaded. */
};

static bool is_still(const struct module *module, const struct dl_phdr_info *loaded,
                     const struct scan *scan)
{
    const struct module *detours = detours_of(module);
    return module->code.segments == loaded->dlpi_phdr &&
           (!scan->after_unloads ||
            (module->fingerprint == module_fingerprint(loaded) &&
             !live_was_reloaded(&module->code) && !(detours && live_was_reloaded(&detours->code))));
}

static bool is_vdso(const struct dl_phdr_info *loaded)
{
    const ElfW(Ehdr) *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    return vdso && (const char *)vdso + vdso->e_phoff == (const char *)loaded->dlpi_phdr;
}

/* The loader appends what it loads. So known modules that stand before this one are gone, and if
 * this one is new, all that remain are. */
static int visit(struct dl_phdr_info *loaded, size_t size, void *pointer)
{
    (void)size;
    struct scan *scan = pointer;
    bool is_executable = scan->is_first;
    scan->is_first = false;
    if (is_vdso(loaded))
        return 0;
    while (*scan->link && !is_still(*scan->link, loaded, scan))
        unload(scan->link);
    if (!*scan->link) {
        /* Another thread's dlopen() has not relocated it yet, nor those after it. */
        if ((!is_executable && !imports_are_relocated(loaded)) ||
            !(*scan->link = load(loaded, module_fingerprint(loaded), is_executable))) {
            seen_loads = 0;
            return 1;
        }
        /* One that announces itself would be known by now, had an earlier dlopen() loaded it. */
        scan->is_in_dlopen |=
            scan->trusts_announcements && imports_have(&(*scan->link)->code, "__gmon_start__");
        (*scan->link)->has_not_run = scan->is_in_dlopen;
    }
    (*scan->link)->loaded_name = loaded->dlpi_name;
    struct module *detours = detours_of(*scan->link);
    scan->link = detours ? &detours->next : &(*scan->link)->next;
    return 0;
}

void modules_note_announcement(void)
{
    loads_are_announced = true;
}

void modules_note_load(void *address)
{
    is_in_load = true;
    just_loaded = address;
}

void modules_end_load(void)
{
    is_in_load = false;
    for (struct module *module = all_modules; module; module = module->next)
        module->has_not_run = false;
}

static void catch_up(const struct dl_phdr_info *counts)
{
    if (counts->dlpi_adds != seen_loads || counts->dlpi_subs != seen_unloads) {
        struct scan scan = {&all_modules, counts->dlpi_subs != seen_unloads, true,
                            just_loaded || (all_modules && loads_are_announced), false};
        seen_loads = counts->dlpi_adds;
        seen_unloads = counts->dlpi_subs;
        dl_iterate_phdr(visit, &scan);
        while (*scan.link)
            unload(scan.link);
    }
}

/* A library that comes back as it was looks unchanged, but its imports are fresh. */
static void hook_imports(void)
{
    for (struct module *module = all_modules; module; module = module->next) {
        if (module->file)
            continue;
        if (!module->hooked || span_holds(module->code_span, (uintptr_t)just_loaded))
            imports_redirect(&module->code, hooks, hook_count, true);
        module->hooked = true;
    }
}

struct update {
    int (*choose)(void *);
    void *argument;
    int result;
};

/* The loader holds its list lock while it calls this, and while it unmaps a library. */
static int update_frozen(struct dl_phdr_info *first, size_t size, void *pointer)
{
    (void)size;
    struct update *update = pointer;
    catch_up(first);
    update->result = update->choose ? update->choose(update->argument) : 0;
    /* A library whose dlopen() is yet to tell us gets its detours then, when nothing runs it. */
    for (struct module *module = all_modules; module; module = module->next)
        if ((is_in_load || !module->has_not_run) && detoured_is_due(module) && !detours_of(module))
            add_detours(module);
    detoured_tell_left_out();
    if (wants_hooks && modules_want_tracing())
        hook_imports();
    just_loaded = NULL;
    recipes_update(all_modules && all_modules->hooked && modules_can_be_hooked());
    int error = toggles_apply();
    recipes_follow_toggles();
    if (error)
        update->result = error;
    return 1;
}

int modules_update(int (*choose)(void *), void *argument)
{
    if (!watched) {
        if (!ids_start()) {
            notice("cannot trace: no memory for the table of functions; raise `ulimit -v`");
            return -ENOMEM;
        }
        arch_start();
        watched = true;
    }
    struct update update = {choose, argument, 0};
    dl_iterate_phdr(update_frozen, &update);
    return update.result;
}

void modules_leave(void)
{
    wants_hooks = false;
    choices_forget();
    for (struct module *module = all_modules; module; module = module->next) {
        /* The loader may have unmapped it since the last update. */
        const struct module *file = module->file ? module->file : module;
        if (file != all_modules &&
            (!module_is_still_loaded(file) || live_was_reloaded(&module->code)))
            continue;
        if (module->library)
            choices_set(module, 0, module->map.function_count, false);
        if (module->hooked)
            imports_redirect(&module->code, hooks, hook_count, false);
        module->hooked = false;
    }
    toggles_apply();
}

bool modules_freeze(void)
{
    is_frozen = true;
    if (unloads)
        modules_thaw();
    return is_frozen;
}

void modules_thaw(void)
{
    is_frozen = false;
}

void modules_before_unload(void)
{
    unloads++;
    while (is_frozen)
        sched_yield();
}

void modules_after_unload(void)
{
    /* A destructor that forks has had the count reset. */
    for (uint32_t count = unloads;
         count && !atomic_compare_exchange_weak(&unloads, &count, count - 1);)
        continue;
}

void modules_after_fork(void)
{
    unloads = 0;
    is_frozen = false;
}
