#include "tools/output/folded.h"

#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/base/message.h"
#include "tools/base/table.h"

#include <stdlib.h>

/* If the stacks from this depth on hold more frames than that, they are shortened. */
enum { DEEP = 1000, DEEP_FRAMES_MAX = 10000000 };

struct writer {
    const struct folded *folded;
    struct destination *destination;
    struct text out, path, frame;
    /* The deep stacks under the present path, added up by their innermost function. */
    struct deep_line {
        const struct stack *stack;
        uint64_t numbers[FOLDED_NUMBERS_MAX];
    } *deep;
    size_t deep_count;
    struct table deep_by_function; /* To an index plus 1. */
};

static void add_frame(struct writer *writer, const struct stack *stack)
{
    writer->frame.size = 0;
    writer->folded->put_frame(writer->folded->context, &writer->frame, stack);
    if (!writer->frame.size)
        return;
    const char *at = text_string(&writer->frame);
    for (const char *semicolon; (semicolon = strchr(at, ';')); at = semicolon + 1) {
        text_add(&writer->path, at, (size_t)(semicolon - at));
        text_put(&writer->path, writer->folded->semicolon);
    }
    text_put(&writer->path, at);
    text_put(&writer->path, ";");
}

static void add_line(struct writer *writer, const uint64_t *numbers)
{
    const struct folded *folded = writer->folded;
    text_add(&writer->out, writer->path.start,
             writer->path.size - (writer->path.size && !folded->ends_in_semicolon));
    for (size_t i = 0; i < folded->number_count; i++)
        text_end_at(&writer->out,
                    put_number(PUT(text_room(&writer->out, DIGITS_ROOM + 1), " "), numbers[i]));
    text_put(&writer->out, "\n");
    destination_write_if_full(writer->destination, &writer->out);
}

static void gather_deep(struct writer *writer, const struct stack *stack, const uint64_t *numbers)
{
    size_t found = table_get(&writer->deep_by_function, stack->function);
    if (!found) {
        ARRAY_ADD(writer->deep, writer->deep_count) = (struct deep_line){stack, {0}};
        table_set(&writer->deep_by_function, stack->function,
                  (uint32_t)(found = writer->deep_count));
    }
    for (size_t i = 0; i < FOLDED_NUMBERS_MAX; i++)
        writer->deep[found - 1].numbers[i] += numbers[i];
}

static void add_deep_lines(struct writer *writer)
{
    if (!writer->deep_count)
        return;
    text_put(&writer->path, "[...];");
    size_t size = writer->path.size;
    for (size_t i = 0; i < writer->deep_count; i++) {
        writer->path.size = size;
        add_frame(writer, writer->deep[i].stack);
        add_line(writer, writer->deep[i].numbers);
    }
    writer->deep_count = 0;
    table_free(&writer->deep_by_function);
}

/* The depth from which stacks are shortened. */
static uint32_t depth_limit(const struct stacks *stacks)
{
    uint64_t frames = 0;
    for (size_t i = 0; i < stacks->count; i++)
        frames += stacks->items[i].depth >= DEEP ? stacks->items[i].depth : 0;
    if (frames <= DEEP_FRAMES_MAX)
        return UINT32_MAX;
    say("stacks reach a depth of %zu; below level %d, [...] stands for all but their innermost "
        "function",
        stacks->depth_count, DEEP);
    return DEEP;
}

void folded_write(const struct folded *folded, struct destination *destination)
{
    const struct stacks *stacks = folded->stacks;
    struct writer writer = {.folded = folded, .destination = destination};
    size_t *path_sizes = array_new(stacks->depth_count + 1, sizeof *path_sizes); /* By depth. */
    uint32_t limit = depth_limit(stacks);
    for (size_t i = 0; i < stacks->count; i++) {
        const struct stack *stack = &stacks->items[folded->order[i]];
        uint64_t numbers[FOLDED_NUMBERS_MAX] = {0};
        bool has_line = folded->get_numbers(folded->context, folded->order[i], numbers);
        if (stack->depth >= limit) {
            gather_deep(&writer, stack, numbers);
            continue;
        }
        add_deep_lines(&writer);
        writer.path.size = path_sizes[stack->depth];
        add_frame(&writer, stack);
        path_sizes[stack->depth + 1] = writer.path.size;
        if (has_line)
            add_line(&writer, numbers);
    }
    add_deep_lines(&writer);
    destination_write(destination, &writer.out);
    free(path_sizes);
    free(writer.deep);
    text_free(&writer.out);
    text_free(&writer.path);
    text_free(&writer.frame);
}
