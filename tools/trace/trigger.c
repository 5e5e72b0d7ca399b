#include "tools/trace/trigger.h"

#include "tools/base/array.h"
#include "tools/trace/source.h"

static uint64_t length_of(const struct log *log, uint64_t ticks)
{
    return time_of(log->scale, ticks) - LOG_TIME_MIN;
}

static const struct log_thread *thread_of(const struct log *log, const struct trigger *trigger)
{
    const struct log_thread *thread = log->threads;
    while (thread->shown != trigger->thread)
        thread++;
    return thread;
}

struct usual_call trigger_usual_call(const struct trace *trace, const struct trigger *trigger)
{
    const struct log *log = &trace->source->logs[trigger->thread->log];
    const struct fdr_block *block = log->file.blocks, *end = block + log->file.block_count;
    while (block < end && block->type != FDR_BLOCK_USUAL)
        block++;
    if (block == end)
        return (struct usual_call){0};
    const struct fdr_usual_block *head = (const void *)block->payload;
    const struct fdr_usual_node *nodes = (const void *)(head + 1);
    struct usual_call usual = {.count = head->count, .median = length_of(log, head->median_ticks)};
    uint32_t image = thread_of(log, trigger)->naming_image;
    for (size_t i = 0; i < (block->size - sizeof *head) / sizeof *nodes; i++) {
        if (!nodes[i].calls || (i && nodes[i].parent >= i))
            return usual;
        /* An id that the log does not call gives 0, and so OTHER_FUNCTIONS. */
        uint32_t function = table_get(&log->functions, function_key(image, nodes[i].id)) - 1;
        ARRAY_ADD(usual.nodes, usual.node_count) = (struct call_node){
            i ? nodes[i].parent : 0, function, nodes[i].calls, length_of(log, nodes[i].self_ticks),
            .waits.blocked = length_of(log, nodes[i].blocked_ticks)};
    }
    return usual;
}

void text_usual_call(struct text *payload, const struct usual_call *usual)
{
    struct fdr_usual_block head = {usual->count, usual->median};
    text_add(payload, &head, sizeof head);
    for (size_t i = 0; i < usual->node_count; i++) {
        const struct call_node *node = &usual->nodes[i];
        struct fdr_usual_node written = {node->parent, node->function, node->calls, node->self,
                                         node->waits.blocked};
        text_add(payload, &written, sizeof written);
    }
}

uint64_t trigger_outline_end(const struct trace *trace, const struct trigger *trigger)
{
    const struct log *log = &trace->source->logs[trigger->thread->log];
    const uint64_t *ticks = fdr_find_block(&log->file, FDR_BLOCK_OUTLINE);
    return ticks ? clamp_to(log->span, time_of(log->scale, *ticks)) + log->to_trace_time : 0;
}
