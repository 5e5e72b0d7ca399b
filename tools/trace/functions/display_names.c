/* A name is as complete as fits a timeline. Functions that then share one, twins, get more complete
 * ones, and failing that a suffix. */
#include "tools/trace/functions/display_names.h"

#include "patcher/sled_map.h"
#include "tools/base/array.h"
#include "tools/base/parallel.h"
#include "tools/base/table.h"
#include "tools/names/abridge.h"
#include "tools/names/demangle.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { NAME_WIDTH = 48, TWIN_WIDTH = 100, FOLDED_WIDTH = 200, NAMES_PER_JOB = 256 };

enum form { SHORTEST, WITH_PARAMETERS, WITH_ARGUMENTS, COMPLETE, FORM_COUNT };

static const unsigned abridgements[FORM_COUNT] = {DROP_PARAMETERS | FOLD_BRACKETS, FOLD_BRACKETS,
                                                  DROP_PARAMETERS, 0};

/* What a function's name is in each form, without keeping the text. 0 where it is too wide. */
struct forms {
    uint32_t hashes[FORM_COUNT];
    uint8_t wanted; /* The form to take in the next round, plus 1. */
    bool is_twin;
};

struct namer {
    struct function *functions;
    struct forms *forms;
    size_t count;
    bool full_names, first_round;
};

static void set_name(struct function *function, struct text *name)
{
    if (function->name != function->raw_name)
        free((char *)function->name);
    function->name = memcpy(array_new(name->size + 1, 1), text_string(name), name->size);
}

static void take_first_name(struct function *function, struct forms *forms, struct bytes whole,
                            struct text *name)
{
    bool named = false;
    for (int form = COMPLETE; form > SHORTEST || (form == SHORTEST && !named); form--) {
        abridge(whole, abridgements[form], form == SHORTEST ? SIZE_MAX : TWIN_WIDTH, name);
        if (name->size <= TWIN_WIDTH)
            forms->hashes[form] = (uint32_t)table_hash(name->start, name->size) | 1;
        if (!named && (form == SHORTEST || (form != WITH_PARAMETERS && name->size <= NAME_WIDTH))) {
            set_name(function, name);
            named = true;
        }
    }
}

/* The names of functions that were folded into one, in this form. Those past FOLDED_WIDTH, and
 * those that the form does not tell from their neighbour, are only counted. */
static void join_names(const char *whole, enum form form, struct text *name)
{
    struct text one = {0};
    size_t left_out = 0;
    uint64_t previous = 0;
    name->size = 0;
    for (const char *rest = whole, *start; (start = rest);) {
        abridge((struct bytes){start, sled_name_next(&rest)}, abridgements[form], SIZE_MAX, &one);
        uint64_t hash = table_hash(one.start, one.size);
        if (start != whole && (name->size > FOLDED_WIDTH || hash == previous)) {
            left_out++;
        } else {
            text_put(name, start == whole ? "" : SLED_NAME_SEPARATOR);
            text_add(name, one.start, one.size);
        }
        previous = hash;
    }
    if (left_out)
        text_format(name, SLED_NAME_SEPARATOR "(%zu more)", left_out);
    text_free(&one);
}

static void take_folded_name(struct function *function, const char *whole, struct text *name)
{
    join_names(whole, COMPLETE, name);
    if (name->size > TWIN_WIDTH)
        join_names(whole, WITH_ARGUMENTS, name);
    if (name->size > TWIN_WIDTH)
        join_names(whole, SHORTEST, name);
    set_name(function, name);
}

static void name_some(void *context, size_t job, size_t lane)
{
    (void)lane;
    const struct namer *namer = context;
    struct text whole = {0}, name = {0};
    for (size_t i = job * NAMES_PER_JOB; i < MIN((job + 1) * NAMES_PER_JOB, namer->count); i++) {
        struct function *function = &namer->functions[i];
        struct forms *forms = &namer->forms[i];
        whole.size = name.size = 0;
        if (function->is_scope || !(namer->first_round || forms->wanted) ||
            !demangle(function->raw_name, namer->full_names, &whole))
            continue;
        if (namer->full_names) {
            set_name(function, &whole);
        } else if (strstr(function->raw_name, SLED_NAME_SEPARATOR)) {
            take_folded_name(function, text_string(&whole), &name);
        } else if (namer->first_round) {
            take_first_name(function, forms, (struct bytes){whole.start, whole.size}, &name);
        } else {
            abridge((struct bytes){whole.start, whole.size}, abridgements[forms->wanted - 1],
                    TWIN_WIDTH, &name);
            set_name(function, &name);
        }
    }
    text_free(&whole);
    text_free(&name);
}

static void run_round(struct namer *namer)
{
    size_t jobs = (namer->count + NAMES_PER_JOB - 1) / NAMES_PER_JOB;
    parallel_run(&(struct jobs){jobs, name_some, NULL, namer, "naming"});
}

static bool is_in_program(const struct function *function)
{
    return function->module && function->module->is_program;
}

/* Marks the twins and returns whether there are any. Two programs never share a process, so each
 * may have its main(). Equal hashes count as equal names, which at worst lengthens one. */
static bool find_twins(struct namer *namer)
{
    struct table first_of = {0}, first_in_module = {0};
    bool found = false;
    for (uint32_t i = 0; i < namer->count; i++) {
        const struct function *function = &namer->functions[i];
        namer->forms[i].is_twin = false;
        if (function->is_scope)
            continue;
        uint64_t key = table_hash(function->name, strlen(function->name));
        uint32_t twin = table_get(&first_of, key);
        if (!twin) {
            table_set(&first_of, key, i + 1);
            continue;
        }
        const struct function *other = &namer->functions[twin - 1];
        if (other->module != function->module && is_in_program(other) && is_in_program(function)) {
            key += (uintptr_t)function->module;
            if (!(twin = table_get(&first_in_module, key)))
                table_set(&first_in_module, key, i + 1);
        }
        if (twin)
            found = namer->forms[i].is_twin = namer->forms[twin - 1].is_twin = true;
    }
    table_free(&first_of);
    table_free(&first_in_module);
    return found;
}

static uint64_t key_of_form(const struct forms *forms, int form)
{
    return (uint64_t)forms->hashes[form] << 2 | (uint64_t)form;
}

/* Gives each twin the shortest form that no other twin has, if one fits. */
static void lengthen_twins(struct namer *namer)
{
    struct table holders = {0};
    for (const struct forms *forms = namer->forms; forms < namer->forms + namer->count; forms++)
        for (int form = WITH_PARAMETERS; form < FORM_COUNT && forms->is_twin; form++)
            table_set(&holders, key_of_form(forms, form),
                      table_get(&holders, key_of_form(forms, form)) + 1);
    for (struct forms *forms = namer->forms; forms < namer->forms + namer->count; forms++)
        for (int form = COMPLETE; form >= WITH_PARAMETERS && forms->is_twin; form--)
            if (forms->hashes[form] && table_get(&holders, key_of_form(forms, form)) == 1)
                forms->wanted = (uint8_t)(form + 1);
    table_free(&holders);
    run_round(namer);
}

enum suffix { SUFFIX_DELETING, SUFFIX_PLACE, SUFFIX_NUMBER, SUFFIX_COUNT };

static void add_suffix(struct function *function, size_t index, enum suffix suffix,
                       struct text *name)
{
    name->size = 0;
    text_put(name, function->name);
    if (suffix == SUFFIX_DELETING) {
        if (!strchr(function->name, '~') || !strstr(function->raw_name, "D0Ev"))
            return;
        text_put(name, " [deleting]");
    } else if (suffix == SUFFIX_PLACE && function->module) {
        text_format(name, " [%s+0x%" PRIx64 "]", basename(function->module->path),
                    function->address);
    } else {
        text_format(name, " [%zu]", index);
    }
    set_name(function, name);
}

void choose_names(struct trace *trace, const struct trace_request *request)
{
    struct namer namer = {trace->functions, array_new(trace->function_count, sizeof *namer.forms),
                          trace->function_count, request->full_names, true};
    if (!request->no_demangle)
        run_round(&namer);
    namer.first_round = false;
    if (!request->no_demangle && !request->full_names && find_twins(&namer))
        lengthen_twins(&namer);
    struct text name = {0};
    for (int suffix = 0; suffix < SUFFIX_COUNT && find_twins(&namer); suffix++)
        for (size_t i = 0; i < namer.count; i++)
            if (namer.forms[i].is_twin)
                add_suffix(&namer.functions[i], i, suffix, &name);
    text_free(&name);
    free(namer.forms);
}

void free_names(struct trace *trace)
{
    for (size_t i = 0; i < trace->function_count; i++) {
        if (trace->functions[i].name != trace->functions[i].raw_name)
            free((char *)trace->functions[i].name);
        trace->functions[i].name = trace->functions[i].raw_name;
    }
}
