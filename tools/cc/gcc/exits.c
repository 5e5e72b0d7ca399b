#include "tools/cc/gcc/exits.h"

#include "tools/base/array.h"
#include "tools/cc/argv.h"

#include <libiberty/libiberty.h>
#include <libiberty/safe-ctype.h>
#include <stdlib.h>

static bool inline_assembly_defines(struct lines function, const struct statement *jump)
{
    char *label = xasprintf("%.*s:", (int)jump->target_length, jump->target);
    bool found = false;
    for (size_t i = 0; i < function.count && !found; i++) {
        const char *text = function.list[i].text;
        if (function.list[i].kind == LINE_INLINE_ASSEMBLY)
            for (const char *at = text; !found && (at = strstr(at, label)); at++)
                found = at == text || !ISIDNUM(at[-1]);
    }
    free(label);
    return found;
}

/* Targets such as .L5, .+8 and 1f are in this function. */
static bool has_local_target(const struct statement *jump)
{
    return jump->target_length && (jump->target[0] == '.' || ISDIGIT(jump->target[0]));
}

static bool inline_assembly_leaves(struct lines function, const char *text,
                                   const struct dialect *dialect)
{
    while (text) {
        struct statement statement = statement_read(text, dialect);
        if (statement.flow == FLOW_RETURN || statement.flow == FLOW_FOREIGN_EXIT)
            return true;
        if (statement.flow != FLOW_ON && !has_local_target(&statement) &&
            !inline_assembly_defines(function, &statement))
            return true;
        text = statement.next;
    }
    return false;
}

static void add_exit(struct exits *exits, size_t line, enum sled_kind kind)
{
    ARRAY_ADD(exits->list, exits->count) = (struct exit){line, kind};
}

/* An indirect jump may be a tail call, a switch or a computed goto. Only its pattern tells. */
static const char *read_jump(struct exits *exits, size_t index, const struct line *line,
                             const struct statement *jump)
{
    if (after(jump->target, "__x86_return_thunk")) {
        add_exit(exits, index, SLED_EXIT);
        return NULL;
    }
    if (strstr(line->pattern, "sibcall")) {
        if (strstr(line->text, "(%rsp") || strstr(line->text, "[rsp"))
            return "a tail call reads its target from the stack, where a sled would write";
        add_exit(exits, index, SLED_TAIL);
        return NULL;
    }
    if (has_local_target(jump) || strstr(line->pattern, "tablejump") ||
        strstr(line->pattern, "casesi") || strstr(line->pattern, "indirect_jump"))
        return NULL;
    return after(jump->target, "__x86_indirect_thunk")
               ? "a jump through a retpoline may or may not be a tail call"
               : "it has a jump that is neither a tail call nor within the function";
}

static const char *read_instruction(struct exits *exits, size_t index, const struct line *line,
                                    const struct dialect *dialect)
{
    struct statement statement = statement_read(line->text, dialect);
    /* GCC writes `rep; ret` for some processors. */
    if (statement.flow == FLOW_ON && statement.next)
        statement = statement_read(statement.next, dialect);
    switch (statement.flow) {
    case FLOW_ON:
        return NULL;
    case FLOW_RETURN:
        if (strstr(line->pattern, "split_stack"))
            return "-fsplit-stack may move it to another stack";
        if (!strstr(line->pattern, "return") || statement.target_length)
            return "it has a ret instruction that is not an ordinary return";
        add_exit(exits, index, SLED_EXIT);
        return NULL;
    case FLOW_JUMP:
        return read_jump(exits, index, line, &statement);
    case FLOW_BRANCH:
        return has_local_target(&statement) ? NULL : "it leaves by a conditional jump";
    default:
        return "it returns from an interrupt";
    }
}

struct exits exits_find(struct lines function, const struct dialect *dialect)
{
    struct exits exits = {0};
    for (size_t i = 0; i < function.count; i++) {
        const struct line *line = &function.list[i];
        const char *obstacle = NULL;
        if (line->kind == LINE_INSTRUCTION) {
            exits.instructions++;
            obstacle = read_instruction(&exits, i, line, dialect);
        } else if (line->kind == LINE_INLINE_ASSEMBLY &&
                   inline_assembly_leaves(function, line->text, dialect)) {
            obstacle = "its inline assembly may return or jump out";
        }
        if (!exits.obstacle)
            exits.obstacle = obstacle;
    }
    return exits;
}
