/* Folded stacks: a line for each, of its frames with semicolons between them, and its numbers. */
#ifndef TOOLS_OUTPUT_FOLDED_H
#define TOOLS_OUTPUT_FOLDED_H

#include "tools/output/destination.h"
#include "tools/stats/stacks.h"

enum { FOLDED_NUMBERS_MAX = 2 };

struct folded {
    const struct stacks *stacks;
    const uint32_t *order; /* From stacks_nest(). */
    /* Adds the stack's innermost frame, which may be empty. */
    void (*put_frame)(void *context, struct text *text, const struct stack *stack);
    /* Returns false if the stack is to have no line. */
    bool (*get_numbers)(void *context, uint32_t stack, uint64_t *numbers);
    void *context;
    size_t number_count;
    const char *semicolon;  /* What stands for one inside a name. */
    bool ends_in_semicolon; /* The last frame has one too. */
};

/* The output grows with the square of the depth. Where it would be vast, the middle of deep stacks
 * is left out, with a warning. */
void folded_write(const struct folded *folded, struct destination *destination);

#endif
