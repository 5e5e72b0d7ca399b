/* `luge stack` */
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/output/folded.h"
#include "tools/xray/common.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TOP_COUNT = 10, NAME_WIDTH = 60 };
enum format { HUMAN, FLAME };
enum measure { TIME, COUNT };
enum role { LEAF, CALLER };

struct tally {
    uint64_t by_role[2][2]; /* Of whole calls: by role, then by measure. */
    uint64_t self;
};

/* The tree's outermost level is the thread, or one root for all of them. */
struct tree {
    const struct trace *trace;
    const struct trace_request *request;
    bool merge_threads;
    int folded_measure;
    struct stacks stacks;
    struct tally *tallies;
    size_t tally_count;
    struct tally
        *last; /* The last call's, if it is whole. It counts as a leaf until a child comes. */
    uint64_t last_duration;
    uint32_t last_depth;
    uint64_t clipped_calls;
    char **names; /* Made when first needed. */
    struct destination *destination;
    struct text out;
};

static const struct usage usage = {
    "luge stack [LOG...] [OPTIONS]",
    "Prints the call stacks with the most time and calls, or all of them, as llvm-xray does.\n"
    "Times are in the clock's ticks.",
    "  luge stack luge.xray --aggregate-threads\n"
    "  luge stack luge.xray --all-stacks --stack-format flame > stacks.folded\n",
};

static inline uint32_t enter(struct tree *tree, uint32_t depth, uint32_t function)
{
    uint32_t number = stacks_enter(&tree->stacks, depth, function);
    if (number == tree->tally_count)
        ARRAY_ADD(tree->tallies, tree->tally_count) = (struct tally){0};
    return number;
}

static void count_calls(void *context, struct batch *batch)
{
    struct tree *tree = context;
    for (const struct call *call = batch->calls; call < batch->calls + batch->call_count; call++) {
        if (tree->last) {
            uint64_t *tally = tree->last->by_role[call->depth > tree->last_depth];
            tally[TIME] += tree->last_duration;
            tally[COUNT]++;
        }
        if (!call->depth)
            enter(tree, 0,
                  tree->merge_threads ? 0 : (uint32_t)(batch->thread - tree->trace->threads));
        uint32_t number = enter(tree, call->depth + 1, call->function);
        tree->last_duration = call->end - call->start;
        tree->last_depth = call->depth;
        tree->last = is_whole(call) ? &tree->tallies[number] : NULL;
        tree->clipped_calls += !is_whole(call);
        tree->tallies[number].self += tree->last_duration;
        tree->tallies[tree->stacks.open[call->depth]].self -= tree->last_duration;
    }
}

static void build_tree(struct tree *tree)
{
    trace_walk(tree->trace, (struct consumer){NULL, count_calls, tree});
    if (tree->last) {
        tree->last->by_role[LEAF][TIME] += tree->last_duration;
        tree->last->by_role[LEAF][COUNT]++;
    }
}

/* As llvm-xray visits them: outermost calls as they were first met, callees the other way round. */
static uint32_t *visiting_order(const struct stacks *stacks)
{
    uint32_t *numbers = array_new(stacks->count, sizeof *numbers), *next = numbers;
    for (uint32_t i = 0; i < stacks->count; i++)
        if (stacks->items[i].depth <= 1)
            *next++ = i;
    for (uint32_t i = (uint32_t)stacks->count; i--;)
        if (stacks->items[i].depth > 1)
            *next++ = i;
    stacks_nest(stacks, numbers);
    return numbers;
}

static const char *name_of(struct tree *tree, uint32_t function)
{
    if (!tree->names[function]) {
        struct text name = {0};
        add_whole_name(&name, &tree->trace->functions[function], tree->request);
        tree->names[function] = text_string(&name);
    }
    return tree->names[function];
}

static void put_frame(void *context, struct text *text, const struct stack *stack)
{
    struct tree *tree = context;
    if (stack->depth)
        text_put(text, name_of(tree, stack->function));
    else if (!tree->merge_threads)
        text_format(text, "thread_%" PRId32, tree->trace->threads[stack->function].tid);
}

static bool get_number(void *context, uint32_t stack, uint64_t *number)
{
    const struct tree *tree = context;
    const struct tally *tally = &tree->tallies[stack];
    *number = tree->folded_measure == TIME
                  ? tally->self
                  : tally->by_role[LEAF][COUNT] + tally->by_role[CALLER][COUNT];
    return tree->stacks.items[stack].depth;
}

static void print_stack(struct tree *tree, uint32_t leaf)
{
    const struct stack *items = tree->stacks.items;
    uint32_t *path = tree->stacks.open, depth = items[leaf].depth;
    for (uint32_t number = leaf; number != NO_STACK; number = items[number].parent)
        path[items[number].depth] = number;
    text_format(&tree->out, "%-5s %-*s %12s %16s\n", "lvl", NAME_WIDTH, "function", "count", "sum");
    for (uint32_t level = 1; level <= depth; level++) {
        struct bytes name = bytes_of(name_of(tree, items[path[level]].function));
        const char *dots = name.size > NAME_WIDTH ? "..." : "";
        int size = (int)fitting_size(name, NAME_WIDTH - strlen(dots));
        const uint64_t *tally = tree->tallies[path[level]].by_role[level < depth ? CALLER : LEAF];
        text_format(&tree->out, "#%-4" PRIu32 " %.*s%-*s %12" PRIu64 " %16" PRIu64 "\n", level - 1,
                    size, name.start, NAME_WIDTH - size, dots, tally[COUNT], tally[TIME]);
        destination_write_if_full(tree->destination, &tree->out);
    }
    text_put(&tree->out, "\n");
}

/* Of equals, the one visited later comes first. */
static void print_top(struct tree *tree, const uint32_t *order, size_t count, enum measure measure)
{
    uint32_t top[TOP_COUNT + 1];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *tally = tree->tallies[order[i]].by_role[LEAF];
        if (!tally[COUNT])
            continue;
        size_t at = kept;
        for (; at && tree->tallies[top[at - 1]].by_role[LEAF][measure] <= tally[measure]; at--)
            top[at] = top[at - 1];
        top[at] = order[i];
        kept += kept < TOP_COUNT;
    }
    text_format(&tree->out, "Top %d Stacks by leaf %s:\n\n", TOP_COUNT,
                measure == TIME ? "sum" : "count");
    for (size_t i = 0; i < kept; i++) {
        text_format(&tree->out, "%s: %" PRIu64 "\n", measure == TIME ? "Sum" : "Count",
                    tree->tallies[top[i]].by_role[LEAF][measure]);
        print_stack(tree, top[i]);
    }
    text_put(&tree->out, "\n");
}

static void print_summary(struct tree *tree, const uint32_t *order, size_t count)
{
    size_t leaves = 0;
    for (size_t i = 0; i < count; i++)
        leaves += tree->tallies[order[i]].by_role[LEAF][COUNT] != 0;
    text_format(&tree->out, "\nUnique Stacks: %zu\n", leaves);
    print_top(tree, order, count, TIME);
    print_top(tree, order, count, COUNT);
}

static void print_each_thread(struct tree *tree, const uint32_t *order)
{
    const struct stack *items = tree->stacks.items;
    for (size_t start = 0, end; start < tree->stacks.count; start = end) {
        for (end = start + 1; end < tree->stacks.count && items[order[end]].depth;)
            end++;
        text_format(&tree->out, "Thread %" PRId32 ":\n",
                    tree->trace->threads[items[order[start]].function].tid);
        print_summary(tree, order + start, end - start);
        text_put(&tree->out, "\n");
    }
}

int stack_command(int argc, char **argv)
{
    struct trace_request request = {0};
    struct tree tree = {.request = &request};
    const char *output = NULL;
    bool per_thread = false, all = false;
    int format = HUMAN;
    const struct flag flags[] = {
        {"output o", "FILE", flag_text, &output, "Write here, not to standard output"},
        {"per-thread-stacks", NULL, flag_switch, &per_thread, "Give each thread its own lists"},
        {"aggregate-threads", NULL, flag_switch, &tree.merge_threads,
         "Add up equal stacks of different threads"},
        {"all-stacks all", NULL, flag_switch, &all,
         "Print every stack; needs --stack-format flame"},
        {"stack-format", "human|flame", flag_choice, &format, "flame gives folded stacks"},
        {"aggregation-type", "time|count", flag_choice, &tree.folded_measure,
         "What folded stacks give: self time, or calls"},
        NEEDLESS_FLAGS(""),
        {0},
    };
    trace_request_parse(&request, argc, argv, &usage, flags);
    if (all != (format == FLAME))
        fail(EXIT_USAGE, "--all-stacks and --stack-format flame go together; give both or neither");
    if (per_thread && tree.merge_threads)
        fail(EXIT_USAGE,
             "--per-thread-stacks and --aggregate-threads exclude each other; give one");
    tree.destination = destination_open(output, &request);
    struct trace *trace = open_in_ticks(&request);
    tree.trace = trace;
    tree.names = array_new(trace->function_count, sizeof *tree.names);
    build_tree(&tree);
    if (!all || tree.folded_measure == COUNT)
        say_left_out(tree.clipped_calls);

    uint32_t *order = visiting_order(&tree.stacks);
    if (all)
        folded_write(&(struct folded){&tree.stacks, order, put_frame, get_number, &tree,
                                      .number_count = 1, .semicolon = ":",
                                      .ends_in_semicolon = true},
                     tree.destination);
    else if (per_thread)
        print_each_thread(&tree, order);
    else
        print_summary(&tree, order, tree.stacks.count);
    destination_write(tree.destination, &tree.out);
    destination_close(tree.destination);
    for (size_t i = 0; i < trace->function_count; i++)
        free(tree.names[i]);
    free(tree.names);
    free(order);
    free(tree.tallies);
    stacks_free(&tree.stacks);
    text_free(&tree.out);
    trace_close(trace);
    return EXIT_SUCCESS;
}
