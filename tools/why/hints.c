/* What the log cannot say of an incident, and the option with which it could. */
#include "tools/base/human.h"
#include "tools/trace/records.h"
#include "tools/why/why.h"

#include <stdlib.h>

static void end_hint(struct text *text, const char *words)
{
    text_add(text, words, strlen(words) + 1);
}

static bool was_recorded_with(const struct why *why, const struct incident *incident,
                              const char *option)
{
    const char *block =
        fdr_find_block(trace_file(why->trace, incident->thread->log), FDR_BLOCK_OPTIONS);
    return block && strstr(block + sizeof(struct fdr_options_block), option);
}

static void hint_at_cause(struct text *text, const struct why *why, const struct incident *incident)
{
    const struct part *core = &incident->parts.items[incident->path.core];
    const char *name = function_word(why, core->function);
    bool is_its_own = core->self - core->self_outlined > (core->time - core->outlined) / 2;
    bool has_libcalls = was_recorded_with(why, incident, "libcalls=1");
    if (!incident->thread->has_waits) {
        end_hint(text, "The log has no waits. A recording with them tells running from waiting.");
    } else if (incident->cause == CAUSE_PREEMPTED) {
        const struct part *root = incident->parts.items;
        text_put(text, "It ran for ");
        text_human(text, human_duration, time_running(root->time, root->outlined, &root->waits), 0);
        text_put(text, ", and waited ");
        text_human(text, human_duration, root->waits.preempted, 0);
        end_hint(text, " for a CPU. Look for a busy thread or process, or for a CPU quota.");
    } else if (incident->cause == CAUSE_BLOCKED && is_its_own && !has_libcalls) {
        text_format(text, "--libcalls would name the file, socket or lock that %s", name);
        end_hint(text, " waited for.");
    } else if (incident->cause == CAUSE_RUNNING && is_its_own &&
               !is_in_libc(&why->trace->functions[core->function]) && core->calls == 1) {
        text_format(text, "The time is in %s itself, or in untraced code that it calls: %s", name,
                    has_libcalls ? "" : "--libcalls or ");
        end_hint(text, "--patch LIBRARY would show more of that.");
    }
}

static void hint_at_losses(struct text *text, const struct why *why,
                           const struct incident *incident)
{
    const struct part *root = incident->parts.items;
    if (root->outlined) {
        text_put(text, "The call outgrew the ring: of its first ");
        text_human(text, human_duration, root->outlined, 0);
        end_hint(text, " only the longest children are known, and the path takes that part to be "
                       "like the rest. A larger --ring keeps all.");
    }
    if (!incident->usual.count)
        end_hint(text, "The log has too few other calls of it to compare with. Record for longer.");
    const struct function *last =
        &why->trace->functions[step_of(&incident->parts, incident->path, incident->path.length - 1)
                                   ->function];
    if (last->partial || last->calls_partial)
        end_hint(text, "The budget dropped calls here, whose time counts as their callers' own. "
                       "Without --budget they would show.");
}

/* A function on the path that has no name; or NULL. */
static const struct function *find_nameless(const struct why *why, const struct parts *parts,
                                            struct path path)
{
    for (size_t i = 0; i < path.length; i++) {
        uint32_t function = step_of(parts, path, i)->function;
        if (function != OTHER_FUNCTIONS && is_nameless(&why->trace->functions[function]))
            return &why->trace->functions[function];
    }
    return NULL;
}

void text_hints(struct text *text, const struct why *why, const struct incident *incident)
{
    bool is_estimated = false;
    for (size_t i = 0; i < incident->path.length; i++)
        is_estimated |= step_of(&incident->parts, incident->path, i)->longest.flags &
                        (CALL_ESTIMATED | CALL_ESTIMATED_SELF | CALL_HOLDS_STALL);
    hint_at_cause(text, why, incident);
    hint_at_losses(text, why, incident);
    if (is_estimated)
        end_hint(
            text,
            "Some of these times are estimates. Without --fast and --budget they are measured.");
    const struct function *root = &why->trace->functions[incident->function];
    if (!incident->parts.request.json && root->module && !is_nameless(root)) {
        text_format(text, "--args '%s'", root->name);
        end_hint(text, " would say which request it was.");
    }
    const struct function *nameless = find_nameless(why, &incident->parts, incident->path);
    if (nameless ||
        (nameless = find_nameless(why, &incident->holder.parts, incident->holder.path))) {
        text_format(text, "The debug symbols of %s", basename(nameless->module->path));
        end_hint(text, " would name all its functions: install them, or give --debug-dir.");
    }
}
