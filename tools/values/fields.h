/* Chooses how an object is recorded and shown, by its type or by the EXPR's suffix. */
#ifndef TOOLS_VALUES_FIELDS_H
#define TOOLS_VALUES_FIELDS_H

#include "tools/values/draft.h"
#include "tools/values/object.h"

/* False, with the reason in `why`, if the function has no such value.
 * A struct gives a field for each of its first members. */
bool fields_add(struct draft *draft, const struct signature *signature,
                const struct expression *expression, struct text *why);

/* Every parameter, and the result. */
void fields_add_all(struct draft *draft, const struct signature *signature);

#endif
