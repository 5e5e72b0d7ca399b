#include "runtime/sites/detours/detoured.h"

#include "fdr/base/bytes.h"
#include "fdr/protocol/recipes.h"
#include "patcher/detours/detours.h"
#include "patcher/detours/stub_frames.h"
#include "runtime/event/sink.h"
#include "runtime/os/mappings.h"
#include "runtime/sites/detours/file_question.h"
#include "runtime/sites/detours/picks.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/values/recipes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The loader runs before thread-local storage works, and Luge must not trace itself. */
static bool is_off_limits(const struct module *file)
{
    if (file->file)
        return true;
    const char *name = basename(file->loaded_name);
    return starts_with(name, "libluge.so") || !strcmp(name, "libluge-preload.so") ||
           live_segment_at(&file->code, _r_debug.r_brk, PT_LOAD);
}

bool detoured_are_wanted(const char *files)
{
    for (struct module *file = all_modules; file; file = file->next)
        if (!is_off_limits(file) &&
            picks_list_has(files, file_loaded_path(file), file_real_path(file)))
            return true;
    return false;
}

bool detoured_is_due(struct module *file)
{
    const struct sink *sink = process.sink;
    if (!sink || !(picks_any() || recipes_want_libcalls()) ||
        file->detours_sought_in == sink->number)
        return false;
    file->detours_sought_in = sink->number;
    if (is_off_limits(file))
        return false;
    const char *loaded = file_loaded_path(file), *real = file_real_path(file);
    return picks_file(loaded, real) ||
           (recipes_want_libcalls() && picks_list_has(LIBCALLS_FILES, loaded, real));
}

const char *detoured_read(struct module *module, struct module *file)
{
    static char reason[256];
    module->file = file;
    module->map.machine = file->map.machine;
    module->map.build_id_size = file->map.build_id_size;
    memcpy(module->map.build_id, file->map.build_id, sizeof file->map.build_id);
    if (!(module->path = strdup(file->library ? file->path : file_real_path(file))))
        return "out of memory";
    if (live_segment_at(&file->code, (uintptr_t)detoured_read, PT_LOAD))
        return "Luge is linked into it; link it with libluge.so";
    process.has_detours = true;
    struct iovec found;
    const char *failure = file_question_ask(file, QUESTION_PLAN, (struct iovec){0}, &found);
    if (!failure) {
        const char *reply = found.iov_base;
        struct code_pages pages = {file->code.base, file->code.segments, file->code.segment_count,
                                   file->map.has_bti};
        failure = *reply ? detours_open(&module->code, &module->map, pages, reply, found.iov_len)
                         : strncpy(reason, reply + 1, sizeof reason - 1);
    }
    board_shrink(&process.sink->board);
    return failure;
}

/* own_work() calls these while its thread is still being recorded. */
static bool is_used_by_luge(const char *name)
{
    return !strcmp(name, "syscall") || strstr(name, "__errno_location") ||
           strstr(name, "pthread_setcanceltype");
}

static struct {
    uint32_t picked, left_out, most;
    const struct module *worst; /* The module with the most, and one of its functions. */
    const char *name;
} untold;

void detoured_choose(const struct module *module, uint8_t *choices)
{
    bool is_picked = picks_file(file_loaded_path(module->file), file_real_path(module->file));
    uint32_t left_out = 0;
    const char *example = "";
    for (uint32_t i = 0; i < module->map.function_count; i++) {
        const char *name = sled_map_name(&module->map, i);
        bool is_wanted = (is_picked && picks_function(name)) || recipes_is_libcall(module, i);
        bool is_safe = module->map.functions[i].sled_count && !is_used_by_luge(name);
        choices[i] = is_wanted && is_safe ? choices[i] & ~CHOICE_ABSENT : CHOICE_ABSENT;
        untold.picked += is_wanted;
        left_out += is_wanted && !is_safe;
        if (is_wanted && !is_safe)
            example = name;
    }
    untold.left_out += left_out;
    if (left_out > untold.most) {
        untold.most = left_out;
        untold.worst = module;
        untold.name = example;
    }
}

void detoured_tell_left_out(void)
{
    bool names_it = untold.left_out == 1 && *untold.name;
    if (untold.left_out)
        warning("%u of %u functions cannot be patched safely%s%.100s; `luge sleds --patch --faults "
                "%s` says why",
                untold.left_out, untold.picked, names_it ? ": " : "", names_it ? untold.name : "",
                untold.worst->path);
    memset(&untold, 0, sizeof untold);
}

/* One page is more likely a trampoline, of an emulator or a foreign function interface. */
static bool find_generated_code(const struct mapping *mapping, void *found)
{
    *(bool *)found = mapping->is_generated_code &&
                     mapping->end - mapping->start > (size_t)getpagesize() &&
                     !stub_frames_find(mapping->start).end;
    return !*(bool *)found;
}

void detoured_tell_of_generated_code(void)
{
    bool has_detours = false, found = false;
    FOR_EACH_MODULE(module)
        has_detours |= module->file != NULL;
    if (has_detours && process.sink)
        mappings_for_each(find_generated_code, &found);
    if (found)
        warning("code that the program generates, as a JIT compiler does, is not traced; its time "
                "counts as its caller's");
}

bool detoured_is_alone(const struct module *module)
{
    return module->file->has_not_run || live_has_one_thread();
}
