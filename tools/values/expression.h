/* Parses the values of `args`: GLOB[@EXPR,...]. docs/values.md has the syntax. */
#ifndef TOOLS_VALUES_EXPRESSION_H
#define TOOLS_VALUES_EXPRESSION_H

#include "tools/base/text.h"

enum { EXPRESSION_STEPS_MAX = 24 };

struct expression {
    char *name; /* As typed, without the suffix. */
    char *root;
    struct expression_step {
        char *member; /* NULL for an index. A star is the index 0. */
        int32_t index;
    } steps[EXPRESSION_STEPS_MAX];
    size_t step_count;
    char format;   /* The suffix's letter, or 0. */
    unsigned bits; /* The number behind it, or 0. */
};

struct args_value {
    const char *text;
    char *glob;
    struct expression *expressions; /* None stands for every parameter and the result. */
    size_t expression_count;
    char *mistake; /* What is wrong with the text, or NULL. */
};

/* The text must outlive the result. */
struct args_value args_value_parse(const char *text);
void args_value_free(struct args_value *value);

#endif
