#include "tools/convert/luge_blocks.h"

#include "tools/base/array.h"
#include "tools/names/symbols.h"
#include "tools/trace/records.h"
#include "tools/trace/trigger.h"

#include <stdlib.h>
#include <sys/param.h>

/* Gives each module a range of ids. Returns the first id above them. */
static uint32_t number_modules(const struct trace *trace, uint32_t *ids)
{
    struct table first_ids = {0};
    uint32_t next = 1;
    for (int programs_only = 1; programs_only >= 0; programs_only--) {
        for (size_t i = 0; i < trace->function_count; i++) {
            const struct function *function = &trace->functions[i];
            if (!function->module || (programs_only && !function->module->is_program))
                continue;
            if (!table_get(&first_ids, (uintptr_t)function->module)) {
                table_set(&first_ids, (uintptr_t)function->module, next);
                next += function->symbols->map.function_count;
            }
            ids[i] = table_get(&first_ids, (uintptr_t)function->module) + function->index;
        }
    }
    table_free(&first_ids);
    return next;
}

uint32_t *choose_ids(const struct trace *trace)
{
    uint32_t *ids = array_new(trace->function_count, sizeof *ids);
    uint32_t first_free = number_modules(trace, ids), next = first_free;
    /* A function without a name is known only by its id, so it keeps that if it can. */
    for (size_t i = 0; i < trace->function_count; i++) {
        const struct function *function = &trace->functions[i];
        if (!ids[i] && !function->is_scope && function->id >= first_free)
            next = MAX(next, (ids[i] = function->id) + 1);
    }
    for (size_t i = 0; i < trace->function_count; i++)
        ids[i] = ids[i] ? ids[i] : next++;
    return ids;
}

void write_text_block(struct fdr_writer *writer, uint32_t type, const void *head, size_t head_size,
                      const char *string)
{
    struct text payload = {0};
    text_add(&payload, head, head_size);
    text_put(&payload, string);
    fdr_write_block(writer, type, payload.start, payload.size);
    text_free(&payload);
}

/* All of a module's names, so that it stays the same module to --instr_map and in a merge. */
static void write_module(struct fdr_writer *writer, const struct symbols *symbols,
                         uint32_t first_id)
{
    const struct sled_map *map = &symbols->map;
    const char *path = symbols->module.path;
    struct fdr_names_block head = {first_id, map->function_count, map->build_id_size,
                                   (uint32_t)strlen(path)};
    struct text payload = {0};
    text_add(&payload, &head, sizeof head);
    text_add(&payload, map->build_id, map->build_id_size);
    text_put(&payload, path);
    for (uint32_t i = 0; i < map->function_count; i++)
        text_add(&payload, &map->functions[i].address, sizeof(uint64_t));
    for (uint32_t i = 0; i < map->function_count; i++)
        text_add(&payload, sled_map_name(map, i), strlen(sled_map_name(map, i)) + 1);
    fdr_write_block(writer, FDR_BLOCK_NAMES, payload.start, payload.size);
    text_free(&payload);
    struct fdr_load_block load = {head.key, NAMING_IMAGE, first_id};
    fdr_write_block(writer, FDR_BLOCK_LOAD, &load, sizeof load);
}

static void write_names(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                        const bool *written)
{
    struct table modules = {0};
    for (size_t i = 0; i < trace->function_count; i++) {
        const struct function *function = &trace->functions[i];
        if (!written[i] && !function->partial)
            continue;
        struct fdr_scope_block scope = {NAMING_IMAGE, ids[i]};
        if (function->is_scope)
            write_text_block(writer, FDR_BLOCK_SCOPE, &scope, sizeof scope, function->raw_name);
        if (function->module && !table_get(&modules, (uintptr_t)function->module)) {
            table_set(&modules, (uintptr_t)function->module, 1);
            write_module(writer, function->symbols, ids[i] - function->index);
        }
    }
    table_free(&modules);
}

/* The first block lists the callers, whose calls of those functions the cuts may have taken. */
static void write_budget(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                         const bool *written)
{
    struct text payload = {0};
    for (size_t i = 0; i < trace->switch_count; i++) {
        const struct budget_switch *item = &trace->switches[i];
        /* One that a later switch undoes at once, as before the trace, keeps its place in the
         * order. */
        bool is_undone = i + 1 < trace->switch_count && item[1].function == item->function &&
                         item[1].time == item->time;
        struct fdr_budget_block head = {FIRST_TICK + item->time - is_undone, NAMING_IMAGE,
                                        ids[item->function], item->on};
        payload.size = 0;
        text_add(&payload, &head, sizeof head);
        for (size_t caller = 0; !i && caller < trace->function_count; caller++)
            if (written[caller] && trace->functions[caller].calls_partial)
                text_add(&payload, &ids[caller], sizeof *ids);
        fdr_write_block(writer, FDR_BLOCK_BUDGET, payload.start, payload.size);
    }
    text_free(&payload);
}

void write_trigger(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                   const struct trigger *trigger)
{
    struct fdr_trigger_block block = {FIRST_TICK + trigger->start, FIRST_TICK + trigger->end,
                                      NAMING_IMAGE, ids[trigger->function],
                                      serial_of(trace, trigger->thread)};
    fdr_write_block(writer, FDR_BLOCK_TRIGGER, &block, sizeof block);
    uint64_t outline_end = FIRST_TICK + trigger_outline_end(trace, trigger);
    if (outline_end > FIRST_TICK)
        fdr_write_block(writer, FDR_BLOCK_OUTLINE, &outline_end, sizeof outline_end);
    struct usual_call usual = trigger_usual_call(trace, trigger);
    for (struct call_node *node = usual.nodes; node < usual.nodes + usual.node_count; node++)
        node->function = node->function == OTHER_FUNCTIONS ? OTHER_FUNCTIONS : ids[node->function];
    struct text payload = {0};
    text_usual_call(&payload, &usual);
    if (usual.count)
        fdr_write_block(writer, FDR_BLOCK_USUAL, payload.start, payload.size);
    text_free(&payload);
    free(usual.nodes);
}

/* The first log's host, command and options, and every log's warnings and layouts. Returns their
 * flags. */
static uint32_t copy_descriptions(struct fdr_writer *writer, const struct trace *trace)
{
    const char *options = "";
    uint32_t flags = 0;
    for (size_t log = 0; log < trace->log_count; log++) {
        const struct fdr_log *file = trace_file(trace, log);
        for (const struct fdr_block *block = file->blocks; block < file->blocks + file->block_count;
             block++) {
            if (block->type == FDR_BLOCK_WARNING || block->type == FDR_BLOCK_LAYOUT ||
                (block->type == FDR_BLOCK_RUN && !log))
                fdr_write_block(writer, block->type, block->payload, block->size);
            else if (block->type == FDR_BLOCK_OPTIONS && !log)
                options = (const char *)block->payload + sizeof(struct fdr_options_block);
            else if (block->type == FDR_BLOCK_SUMMARY)
                flags |= ((const struct fdr_summary_block *)block->payload)->flags;
        }
    }
    struct fdr_options_block head = {trace->min_duration};
    struct text text = {0};
    text_put(&text, options);
    const char *claim = find_waits_claim(options);
    for (size_t i = 0; claim && i < trace->thread_count; i++)
        if (thread_lacks_waits(&trace->threads[i]))
            text.start[claim - options + strlen(WAITS_CLAIM) - 1] = '0';
    write_text_block(writer, FDR_BLOCK_OPTIONS, &head, sizeof head, text_string(&text));
    text_free(&text);
    return flags;
}

static void warn_if(struct fdr_writer *writer, bool condition, const char *warning)
{
    if (condition)
        fdr_write_block(writer, FDR_BLOCK_WARNING, warning, strlen(warning));
}

/* What a reader could tell of the logs, and cannot tell of this one. */
static void write_warnings(struct fdr_writer *writer, const struct trace *trace)
{
    const struct losses *losses = &trace->losses;
    warn_if(writer, trace_hides_callees(trace),
            "made with a cut: the time of the calls that it left out counts as their callers' own");
    warn_if(writer, losses->damaged_bytes, "made from a damaged log: calls are missing");
    warn_if(writer, losses->cut_short, "made from a log that was cut short");
    warn_if(writer, losses->unmatched_exits, "made from a log in which exits had no entries");
    bool lacks_rate = false, lacks_clock = false, has_estimates = false;
    for (size_t i = 0; i < trace->function_count; i++)
        has_estimates |= trace->functions[i].is_untimed;
    warn_if(writer, has_estimates,
            "made from a log with untimed functions: some times are estimated");
    for (size_t log = 0; log < trace->log_count; log++) {
        const struct fdr_log *file = trace_file(trace, log);
        lacks_rate |= !file->header.ticks_per_second || file->rate_is_doubtful;
        lacks_clock |= !fdr_find_block(file, FDR_BLOCK_CLOCK);
    }
    warn_if(writer, lacks_rate, "made from a log without a sure clock rate: times may be wrong");
    warn_if(writer, lacks_clock, "made from a log without a wall clock: the date is a guess");
}

int write_last_blocks(struct fdr_writer *writer, const struct trace *trace, const uint32_t *ids,
                      const bool *written)
{
    write_names(writer, trace, ids, written);
    write_budget(writer, trace, ids, written);
    const struct losses *losses = &trace->losses;
    struct fdr_summary_block summary = {.lost_calls = losses->lost_calls,
                                        .lost_events = losses->lost_events,
                                        .overwritten_calls = losses->overwritten_calls,
                                        .unwritten_calls = losses->unwritten_calls,
                                        .flags = copy_descriptions(writer, trace)};
    write_warnings(writer, trace);
    return fdr_write_finish(writer, &summary);
}
