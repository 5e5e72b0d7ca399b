#include "tools/values/dwarf/functions.h"

static void walk_below(const struct function_walk *walk, Dwarf_Die parent, unsigned depth)
{
    FOR_EACH_CHILD(child, &parent)
    {
        int tag = die_tag(child);
        if (tag == DW_TAG_subprogram)
            walk->visit(walk->context, &child);
        if (depth < 2 * TYPE_DEPTH_MAX && (tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                                           tag == DW_TAG_lexical_block || type_is_struct(child)))
            walk_below(walk, child, depth + 1);
    }
}

void functions_walk(Dwarf *dwarf, const struct function_walk *walk)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die top, split;
    for (uint8_t kind; !dwarf_get_units(dwarf, unit, &unit, NULL, &kind, &top, &split);)
        if (!walk->wants_unit || walk->wants_unit(walk->context, &top))
            walk_below(walk, kind == DW_UT_skeleton && split.addr ? split : top, 0);
}
