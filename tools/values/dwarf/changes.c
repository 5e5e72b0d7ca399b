#include "tools/values/dwarf/changes.h"

#include "tools/base/array.h"
#include "tools/values/dwarf/functions.h"

#include <stdlib.h>

struct call_site {
    Dwarf_Die caller;
    struct instruction call;
    uint32_t earlier; /* The number of another site that calls the same function; or 0. */
    uint32_t search;  /* The last that came here. */
};

/* Empty if DWARF or the file lacks the code. */
static struct body body_of(struct changes *changes, Dwarf_Die function)
{
    if (!changes->decoder) {
        if (image_open(&changes->image, changes->elf))
            changes->image.section_count = 0;
        changes->decoder = decoder_new(changes->image.machine);
    }
    struct body body = {&changes->image, changes->decoder, 0, 0};
    dwarf_ranges(&function, 0, &(Dwarf_Addr){0}, &body.start, &body.end);
    return body;
}

/* DWARF lists call sites too, but not the tail calls that have sleds. */
static void note_sites(void *context, Dwarf_Die *caller)
{
    struct changes *changes = context;
    struct body body = body_of(changes, *caller);
    for (struct instruction call = {0}; body_next_call(&body, &call);) {
        if (table_get(changes->globals, call.target))
            continue;
        ARRAY_ADD(changes->sites, changes->site_count) =
            (struct call_site){*caller, call, table_get(&changes->newest, call.target), 0};
        table_set(&changes->newest, call.target, (uint32_t)changes->site_count);
    }
}

/* Whether a caller reads the register, or returns it to one that does. */
static bool is_taken(struct changes *changes, Dwarf_Die function, struct result_register wanted,
                     unsigned depth)
{
    uint32_t number = table_get(&changes->newest, body_of(changes, function).start);
    /* One that is global, or only called through a pointer, has to keep to the convention. */
    if (!number)
        return true;
    for (; number && depth < TYPE_DEPTH_MAX; number = changes->sites[number - 1].earlier) {
        struct call_site *site = &changes->sites[number - 1];
        if (site->search == changes->searches)
            return false;
        site->search = changes->searches;
        struct body caller = body_of(changes, site->caller);
        enum result_fate fate = result_of_call(&caller, &site->call, wanted);
        if (fate == RESULT_READ ||
            (fate == RESULT_RETURNED && type_of(site->caller).addr == type_of(function).addr &&
             is_taken(changes, site->caller, wanted, depth + 1)))
            return true;
    }
    return false;
}

bool changes_are_possible(const struct changes *changes, Dwarf_Die function)
{
    Dwarf_Addr base, start, end;
    return !die_flag(function, DW_AT_external) ||
           (dwarf_ranges(&function, 0, &base, &start, &end) > 0 &&
            !table_get(changes->globals, start));
}

bool changes_keep_result(struct changes *changes, Dwarf_Die function, const struct place *place,
                         bool may_be_dropped)
{
    for (size_t i = 0; i < place->piece_count; i++) {
        const struct fetch *fetch = &place->pieces[i].fetch;
        struct result_register wanted = {fetch->source == FETCH_VECTOR, fetch->number};
        if (place->pieces[i].is_in_memory) {
            struct body body = body_of(changes, function);
            return result_is_copied(&body, wanted);
        }
        if (!may_be_dropped || fetch->source == FETCH_NOTHING)
            continue;
        if (!changes->searches++)
            functions_walk(changes->dwarf, &(struct function_walk){NULL, note_sites, changes});
        if (!is_taken(changes, function, wanted, 0))
            return false;
    }
    return true;
}

bool changes_keep_result_address(struct changes *changes, Dwarf_Die function, uint8_t number)
{
    struct body body = body_of(changes, function);
    return result_follow(&body, body.start, (struct result_register){false, number}) == RESULT_READ;
}

void changes_free(struct changes *changes)
{
    if (changes->decoder)
        decoder_free(changes->decoder);
    image_close(&changes->image);
    free(changes->sites);
    table_free(&changes->newest);
}
