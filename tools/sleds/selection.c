#include "tools/sleds/selection.h"

#include "tools/base/message.h"

#include <stdlib.h>

bool is_selected(const struct selection *selection, const char *raw_name)
{
    return !selection->count || glob_set_match(selection->set, raw_name);
}

void selection_check(const struct selection *selection, const char *kind, const char *advice)
{
    for (size_t i = 0; i < selection->count; i++)
        if (!glob_set_was_matched(selection->set, i))
            fail(EXIT_FAILURE, "no function %s matches '%s'; %s", kind, selection->globs[i],
                 advice);
}
