/* What an EXPR stands for, and the steps from one object to the next. */
#ifndef TOOLS_VALUES_OBJECT_H
#define TOOLS_VALUES_OBJECT_H

#include "tools/values/dwarf/signature.h"
#include "tools/values/expression.h"

struct object {
    Dwarf_Die type;     /* Void without DWARF: a word, which may point to more words. */
    unsigned dimension; /* Of an array, so many have been indexed. */
    struct place place;
    unsigned bit_offset, bit_size;
    bool is_result;
    bool is_float; /* Without DWARF. */
};

struct object object_of_parameter(const struct signature *signature,
                                  const struct parameter *parameter);
struct object object_member(const struct object *object, const struct member *member);

/* What a pointer points to. */
struct object object_target(const struct object *pointer);

/* False, with the reason and the names that exist in `why`, if there is no such object. */
bool object_find(const struct signature *signature, const struct expression *expression,
                 struct object *object, struct text *why);

#endif
