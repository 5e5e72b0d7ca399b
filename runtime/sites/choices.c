#include "runtime/sites/choices.h"

#include "fdr/protocol/outcome.h"
#include "patcher/detours/detours.h"
#include "patcher/globs.h"
#include "runtime/sites/detours/detoured.h"
#include "runtime/sites/detours/picks.h"
#include "runtime/sites/ids.h"
#include "runtime/sites/module_file.h"
#include "runtime/sites/scopes.h"
#include "runtime/sites/tails.h"
#include "runtime/sites/values/recipes.h"
#include "runtime/sites/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A luge_on() or luge_off() by glob, kept for libraries that are loaded later. */
struct rule {
    struct rule *next;
    option_globs globs;
    struct glob_set *set;
    bool on;
};

static struct glob_set *only, *skip;
static size_t trigger_count, only_count, skip_count, patch_count;
static struct rule *rules;
static bool all_on, rules_are_void, has_left;

static uint8_t *choices_of(const struct module *module)
{
    return id_tables->choices + module->library->first_id;
}

static uint8_t *tails_of(const struct module *module)
{
    return id_tables->tails + module->library->first_id;
}

/* Tells the pool which globs of the options have matched so far, numbered as by options_glob(). */
static void note_matches(void)
{
    struct sink *sink = process.sink;
    if (!sink)
        return;
    _Atomic uint64_t *matched = sink->pool.header->outcome.matched;
    watch_tell_pool(&sink->pool);
    for (size_t i = 0; only && i < only_count; i++)
        if (glob_set_was_matched(only, i))
            outcome_note_match(matched, trigger_count + i);
    for (size_t i = 0; skip && i < skip_count; i++)
        if (glob_set_was_matched(skip, i))
            outcome_note_match(matched, trigger_count + only_count + i);
    for (size_t i = 0; i < patch_count; i++)
        if (picks_was_matched(i))
            outcome_note_match(matched, trigger_count + only_count + skip_count + i);
}

static void classify(struct module *module)
{
    uint8_t *choices = choices_of(module);
    if (module->file)
        detoured_choose(module, choices);
    if (only || skip || trigger_count)
        module_seek_names(module);
    for (uint32_t i = 0; i < module->map.function_count; i++) {
        if (choices[i] & CHOICE_ABSENT)
            continue;
        const char *name = sled_map_name(&module->map, i);
        bool watched = watch_classify(module->library->first_id + i, name);
        bool named = (only && glob_set_match(only, name)) || recipes_is_libcall(module, i),
             skipped = skip && glob_set_match(skip, name);
        choices[i] &= CHOICE_ON;
        if (watched || (!skipped && (named || !only)))
            choices[i] |= watched || named ? CHOICE_ALLOWED | CHOICE_PINNED : CHOICE_ALLOWED;
        uint8_t *marks = &tails_of(module)[i];
        *marks &= ~TAILS_BY_OPTIONS;
        *marks |= choices[i] & CHOICE_PINNED ? TAILS_NAMED_BY_OPTION : skipped ? TAILS_SKIPPED : 0;
        tails_have_roots |= *marks & TAILS_NAMED_BY_OPTION;
    }
    module_mark_dirty(module, 0, module->map.function_count);
}

static int switch_all(struct module *module, bool on)
{
    uint8_t *choices = choices_of(module);
    uint32_t count = module->map.function_count;
    int changed = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint8_t before = choices[i];
        uint8_t after = on ? before | (before & CHOICE_ALLOWED ? CHOICE_ON : 0)
                           : before & ~(CHOICE_ON | CHOICE_THROTTLED | CHOICE_BROUGHT);
        changed += choice_is_on(before) != choice_is_on(after);
        choices[i] = after;
        tails_of(module)[i] &= on ? ~TAILS_SWITCHED_OFF : TAILS_BY_OPTIONS;
    }
    module_mark_dirty(module, 0, count);
    return changed;
}

void choices_set(struct module *module, uint32_t first, uint32_t end, bool on)
{
    for (uint8_t *choice = choices_of(module) + first; choice < choices_of(module) + end; choice++)
        *choice = (*choice & ~(CHOICE_ON | CHOICE_THROTTLED | CHOICE_BROUGHT)) |
                  (on ? CHOICE_ON | CHOICE_PINNED : 0);
    module_mark_dirty(module, first, end);
}

static int apply_rule(struct module *module, const struct rule *rule)
{
    int changed = 0;
    module_seek_names(module);
    for (uint32_t i = 0; i < module->map.function_count; i++) {
        if (choices_of(module)[i] & CHOICE_ABSENT ||
            !glob_set_match(rule->set, sled_map_name(&module->map, i)))
            continue;
        changed += choice_is_on(choices_of(module)[i]) != rule->on;
        choices_set(module, i, i + 1, rule->on);
        tails_of(module)[i] &= TAILS_BY_OPTIONS;
        tails_of(module)[i] |=
            rule->on ? TAILS_SWITCHED_ON | TAILS_JUST_SWITCHED_ON : TAILS_SWITCHED_OFF;
        tails_have_roots |= rule->on;
    }
    return changed;
}

void choices_admit(struct module *module)
{
    memset(choices_of(module), 0, module->map.function_count);
    memset(tails_of(module), 0, module->map.function_count);
    classify(module);
    switch_all(module, all_on);
    for (const struct rule *rule = rules; rule && !rules_are_void; rule = rule->next) {
        apply_rule(module, rule);
        if (rule->on && rule->next)
            tails_bring_targets();
    }
    tails_bring_targets();
    note_matches();
}

static void remove_rule(struct rule **link)
{
    struct rule *rule = *link;
    *link = rule->next;
    glob_set_free(rule->set);
    options_free_globs(&rule->globs);
    free(rule);
}

void choices_forget(void)
{
    all_on = false;
    rules_are_void = has_left = true;
}

static void remove_void_rules(void)
{
    while (rules_are_void && rules)
        remove_rule(&rules);
    rules_are_void = false;
}

static bool same_globs(const option_globs *a, const option_globs *b)
{
    size_t same = 0;
    while (a->count == b->count && same < a->count && !strcmp(a->items[same], b->items[same]))
        same++;
    return a->count == b->count && same == a->count;
}

/* It replaces an earlier rule with the same globs, so toggling in a loop takes no memory. */
static struct rule *add_rule(const option_globs *globs, bool on)
{
    struct rule **link = &rules;
    while (*link) {
        if (same_globs(&(*link)->globs, globs))
            remove_rule(link);
        else
            link = &(*link)->next;
    }
    struct rule *rule = *link = calloc(1, sizeof *rule);
    if (!rule)
        return NULL;
    rule->on = on;
    rule->globs.items = calloc(globs->count + 1, sizeof(char *));
    while (rule->globs.items && rule->globs.count < globs->count &&
           (rule->globs.items[rule->globs.count] = strdup(globs->items[rule->globs.count])))
        rule->globs.count++;
    if (rule->globs.count == globs->count &&
        (rule->set = glob_set_new(rule->globs.items, globs->count)))
        return rule;
    remove_rule(link);
    return NULL;
}

static int switch_everything(bool on)
{
    for (struct rule **link = &rules; *link;) {
        if (on && (*link)->on)
            link = &(*link)->next;
        else
            remove_rule(link);
    }
    all_on = on;
    int changed = 0;
    FOR_EACH_MODULE(module)
        changed += switch_all(module, on);
    tails_bring_targets();
    return changed;
}

int choices_switch(void *pointer)
{
    struct switch_request *request = pointer;
    remove_void_rules();
    if (!request->globs)
        return switch_everything(request->on);
    const struct rule *rule = add_rule(request->globs, request->on);
    if (!rule)
        return -ENOMEM;
    int changed = 0;
    FOR_EACH_MODULE(module)
        changed += apply_rule(module, rule);
    tails_bring_targets();
    bool any = false;
    for (size_t i = request->globs->count; i--;) {
        bool matches = glob_set_was_matched(rule->set, i);
        any |= matches;
        if (!matches)
            request->unmatched = request->globs->items[i];
        else if (request->matched)
            outcome_note_match(request->matched, i);
    }
    return any || !request->globs->count ? changed : -ENOENT;
}

int choices_repeat(void *unused)
{
    (void)unused;
    FOR_EACH_MODULE(module)
        module_mark_dirty(module, 0, module->map.function_count);
    return 0;
}

static bool make_set(struct glob_set **set, char *const *globs, size_t count)
{
    glob_set_free(*set);
    *set = count ? glob_set_new(globs, count) : NULL;
    return *set || !count;
}

int choices_configure(const struct options *options, bool reset)
{
    remove_void_rules();
    has_left = false;
    bool made = make_set(&only, options->only.items, only_count = options->only.count);
    made &= make_set(&skip, options->skip.items, skip_count = options->skip.count);
    made &= picks_configure(&options->patch);
    patch_count = options->patch.count;
    made &= watch_configure(&options->triggers);
    trigger_count = options->triggers.globs.count;
    recipes_configure(options, trigger_count + only_count + skip_count + patch_count);
    if (!made)
        return -ENOMEM;
    FOR_EACH_MODULE(module)
        classify(module);
    scopes_classify();
    note_matches();
    if (reset) {
        switch_everything(false);
        switch_everything(!options->off);
    } else {
        tails_bring_targets();
    }
    return 0;
}

bool choices_throttle(uint32_t id, bool throttled)
{
    uint8_t *choice = &id_tables->choices[id];
    if (!(*choice & CHOICE_ON) || choice_is_pinned(*choice))
        return false;
    FOR_EACH_MODULE(module) {
        uint32_t function = id - module->library->first_id;
        if (function < module->map.function_count) {
            if (!throttled && *choice & CHOICE_DROPPED && module->file &&
                !detours_can_return(&module->code, function))
                return false;
            *choice = (*choice & ~CHOICE_THROTTLED) | (throttled ? CHOICE_THROTTLED : 0);
            module_mark_dirty(module, function, function + 1);
            return true;
        }
    }
    return false;
}

void choices_drop(uint32_t id)
{
    id_tables->choices[id] |= CHOICE_DROPPED;
}

bool choices_keep_ready(const struct module *module, uint32_t function)
{
    uint8_t choice = choices_of(module)[function];
    if (!module->file || choice & CHOICE_ABSENT || has_left)
        return false;
    return !(choice & CHOICE_THROTTLED) ||
           !(choice & CHOICE_DROPPED || detours_can_return(&module->code, function));
}

struct choice_counts choices_count(void)
{
    struct choice_counts counts = {0};
    FOR_EACH_MODULE(module) {
        for (uint32_t i = 0; i < module->map.function_count; i++) {
            counts.on += live_groups(&module->code, i) & LIVE_ENTRIES;
            counts.throttled += !!(choices_of(module)[i] & CHOICE_THROTTLED);
        }
    }
    return counts;
}
