/* Tells from machine code whether a function still has the result that its source gives it. */
#ifndef TOOLS_CODE_RESULTS_H
#define TOOLS_CODE_RESULTS_H

#include "tools/code/decoder.h"
#include "tools/code/image.h"

/* The code of one function. */
struct body {
    const struct image *image;
    struct decoder *decoder;
    uint64_t start, end;
};

/* The best that any way through the code shows. */
enum result_fate { RESULT_UNPROVEN, RESULT_RETURNED, RESULT_READ };

/* Moves on to the next direct call or tail call; from the start, if `call` is all zero. */
bool body_next_call(const struct body *body, struct instruction *call);

/* What becomes of the value that the register has at this address, or as such a call's result. */
enum result_fate result_follow(const struct body *body, uint64_t address,
                               struct result_register wanted);
enum result_fate result_of_call(const struct body *body, const struct instruction *call,
                                struct result_register wanted);

/* Whether the function copies a word to this general register only to return it. */
bool result_is_copied(const struct body *body, struct result_register wanted);

#endif
