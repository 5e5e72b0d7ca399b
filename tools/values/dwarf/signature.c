#include "tools/values/dwarf/signature.h"

#include "tools/base/array.h"
#include "tools/names/demangle.h"

#include <stdlib.h>
#include <sys/param.h>

#define CLANG_VERSION "clang version "

enum { LARGEST_SCALAR = 16 };

static void add_leaf(struct shape *shape, uint64_t offset, uint64_t size, bool is_float)
{
    shape->alignment = MAX(shape->alignment, size);
    if (shape->leaf_count < SHAPE_LEAVES_MAX)
        shape->leaves[shape->leaf_count++] = (struct leaf){offset, size, is_float};
}

static bool add_leaves(struct shape *shape, Dwarf_Die type, uint64_t offset, unsigned depth);

static bool add_members(struct shape *shape, Dwarf_Die type, uint64_t offset, unsigned depth)
{
    size_t count;
    struct member *members = type_members(type, &count);
    bool is_known = true;
    for (const struct member *member = members; is_known && member < members + count; member++) {
        shape->alignment = MAX(shape->alignment, member->alignment);
        if (member->bit_size)
            add_leaf(shape, offset + member->offset, 1, false);
        else
            is_known = add_leaves(shape, member->type, offset + member->offset, depth + 1);
    }
    free(members);
    return is_known;
}

static bool add_elements(struct shape *shape, Dwarf_Die array, uint64_t offset, unsigned depth)
{
    Dwarf_Die element = type_completed(type_of(array));
    uint64_t size = type_size(element), count = size ? type_size(array) / size : 0;
    /* Compilers differ over an empty array. */
    bool is_known = count && !die_flag(array, DW_AT_GNU_vector);
    for (uint64_t i = 0; is_known && i < count && (!i || shape->leaf_count < SHAPE_LEAVES_MAX) &&
                         i < SHAPE_LEAVES_MAX;
         i++)
        is_known = add_leaves(shape, element, offset + i * size, depth + 1);
    return is_known;
}

/* False for a type that has rules of its own, such as a vector. */
static bool add_leaves(struct shape *shape, Dwarf_Die type, uint64_t offset, unsigned depth)
{
    uint64_t size = type_size(type = type_completed(type));
    uint64_t encoding = die_number(type, DW_AT_encoding, 0);
    uint64_t *alignment = depth ? &shape->alignment : &shape->own_alignment;
    *alignment = MAX(*alignment, die_number(type, DW_AT_alignment, 0));
    if (depth == TYPE_DEPTH_MAX)
        return false;
    if (die_tag(type) == DW_TAG_array_type)
        return add_elements(shape, type, offset, depth);
    if (type_is_struct(type))
        return !dwarf_hasattr(&type, DW_AT_declaration) && add_members(shape, type, offset, depth);
    if (!size || size > LARGEST_SCALAR || strstr(die_name(type), "loat128"))
        return false;
    uint64_t parts = encoding == DW_ATE_complex_float && size > 1 ? 2 : 1;
    for (uint64_t i = 0; i < parts; i++)
        add_leaf(shape, offset + i * size / parts, size / parts,
                 parts > 1 || encoding == DW_ATE_float);
    return true;
}

static bool find_shape(Dwarf_Die type, struct shape *shape)
{
    *shape = (struct shape){.size = type_size(type_completed(type)),
                            .is_passed_by_address = type_is_passed_by_address(type)};
    if (shape->is_passed_by_address)
        return true;
    bool is_known = add_leaves(shape, type, 0, 0);
    /* A union of a long double and something else has rules of its own, too. */
    for (size_t i = 0;
         shape->size == LARGEST_SCALAR && shape->leaf_count > 1 && i < shape->leaf_count; i++)
        is_known &= !shape->leaves[i].is_float || shape->leaves[i].size < LARGEST_SCALAR;
    return is_known;
}

/* Rust has no fixed convention. These kinds of type have kept theirs. */
enum rust_kind { RUST_NOTHING, RUST_SCALAR, RUST_WIDE_POINTER, RUST_LARGE, RUST_OTHER };

static enum rust_kind rust_kind(Dwarf_Die type, const char *symbol)
{
    uint64_t size = type_size(type);
    if (!size)
        return RUST_NOTHING;
    if (!type_is_struct(type) && die_tag(type) != DW_TAG_array_type)
        return size <= WORD_SIZE ? RUST_SCALAR : RUST_OTHER;
    if (size == 2UL * WORD_SIZE && strspn(die_name(type), "&*"))
        return RUST_WIDE_POINTER;
    /* A plain name may be of an `extern "C"` function. A pair of u128 goes in registers. */
    return size > 2UL * WORD_SIZE && *symbol == '_' &&
                   die_number(type, DW_AT_alignment, WORD_SIZE) <= WORD_SIZE
               ? RUST_LARGE
               : RUST_OTHER;
}

/* These two return false if the places of later parameters cannot be told. */

static bool pass(const struct signature *signature, struct passing *passing, Dwarf_Die type,
                 bool is_rust, struct place *place)
{
    const struct convention *convention = signature->convention;
    enum rust_kind kind = is_rust ? rust_kind(type, signature->symbol) : RUST_SCALAR;
    struct shape shape = shape_of_scalar(false);
    if (kind == RUST_LARGE)
        *place = pass_address(convention, passing);
    for (uint64_t word = 0; kind == RUST_WIDE_POINTER && word < 2; word++) {
        struct piece piece = *convention->pass(passing, &shape).pieces;
        place_add(place,
                  (struct piece){word * WORD_SIZE, WORD_SIZE, piece.is_in_memory, piece.fetch});
    }
    if (kind != RUST_SCALAR)
        return kind != RUST_OTHER;
    if (!find_shape(type, &shape))
        return false;
    *place = convention->pass(passing, &shape);
    /* Compilers differ over an __int128 that finds no registers. */
    return type_is_struct(type) || shape.size < LARGEST_SCALAR || shape.leaves->is_float ||
           !place->pieces->is_in_memory;
}

static bool give_back(struct signature *signature, struct passing *passing, bool is_rust)
{
    Dwarf_Die type = signature->result.type;
    enum rust_kind kind = is_rust ? rust_kind(type, signature->symbol) : RUST_SCALAR;
    struct shape shape = {.is_passed_by_address = true};
    if (!type.addr || kind == RUST_NOTHING)
        return true;
    /* Whether two words come back in registers depends on their kind, and on rustc's version. */
    if (kind == RUST_OTHER)
        return type_size(type) <= WORD_SIZE;
    if (kind != RUST_LARGE && !find_shape(type, &shape))
        return false;
    signature->result.place = signature->convention->give_back(passing, &shape);
    return true;
}

static bool is_parameter(Dwarf_Die die)
{
    return die_tag(die) == DW_TAG_formal_parameter;
}

static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Die origin;
    for (unsigned depth = 0;
         depth < TYPE_DEPTH_MAX &&
         dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &(Dwarf_Attribute){0}), &origin);
         depth++)
        die = origin;
    return die;
}

static void list_parameters(Dwarf_Die parent, Dwarf_Die **dies, size_t *count)
{
    FOR_EACH_CHILD(child, &parent)
    {
        if (is_parameter(child)) {
            ARRAY_ADD(*dies, *count) = child;
        } else if (die_tag(child) == DW_TAG_GNU_formal_parameter_pack) {
            FOR_EACH_CHILD(packed, &child)
            if (is_parameter(packed))
                ARRAY_ADD(*dies, *count) = packed;
        }
    }
}

/* A copy of a function may list its parameters in another order, or only some. A constructor's
 * origin has hidden ones that this copy does not take. */
static Dwarf_Die *find_parameters(Dwarf_Die function, size_t *count)
{
    Dwarf_Die *declared = NULL, *own = NULL;
    size_t declared_count = 0, own_count = 0;
    list_parameters(origin_of(function), &declared, &declared_count);
    list_parameters(function, &own, &own_count);
    *count = 0;
    for (size_t i = 0; i < declared_count; i++) {
        Dwarf_Die die = declared[i];
        bool is_kept = !die_flag(die, DW_AT_artificial) || !strcmp(die_name(die), "this");
        for (size_t j = 0; j < own_count; j++)
            if (origin_of(own[j]).addr == origin_of(declared[i]).addr)
                die = own[j], is_kept = true;
        if (is_kept)
            declared[(*count)++] = die;
    }
    free(own);
    return declared;
}

struct traits {
    bool is_rust;
    bool is_from_gcc; /* Which gives a function a new name whenever it changes how it is called. */
    bool has_prologue_only; /* Its locations hold only once the prologue has run. */
    bool keeps_parameters, keeps_result;
    bool is_optimised;     /* Of rustc's code, this is not known. */
    bool omits_parameters; /* At -O0, clang before 15 may not list one of class type that is unused.
                            */
    bool hides_changes; /* Optimised by a clang before 15, which does not mark what it changes. */
};

static struct traits find_traits(Dwarf_Die function, const char *symbol)
{
    Dwarf_Die origin = origin_of(function), unit;
    const char *producer = dwarf_formstring(dwarf_attr_integrate(
        dwarf_diecu(&origin, &unit, NULL, NULL), DW_AT_producer, &(Dwarf_Attribute){0}));
    producer = producer ? producer : "";
    struct traits traits = {.is_rust = dwarf_srclang(&unit) == DW_LANG_Rust,
                            .is_from_gcc = strstr(producer, "GNU ") == producer};
    traits.has_prologue_only = traits.is_from_gcc && strstr(producer, " -g") &&
                               !strstr(producer, " -O") && !strstr(producer, " -flto");
    const char *clang = strstr(producer, CLANG_VERSION);
    traits.is_optimised =
        die_flag(function, DW_AT_call_all_calls) || die_flag(function, DW_AT_GNU_all_call_sites);
    bool is_before_15 = clang && strtol(clang + strlen(CLANG_VERSION), NULL, 10) < 15;
    traits.omits_parameters = is_before_15 && !traits.is_optimised;
    traits.hides_changes = is_before_15 && traits.is_optimised;
    traits.keeps_result =
        die_number(function, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal &&
        !strstr(symbol, ".isra") && !strstr(symbol, ".part");
    traits.keeps_parameters =
        traits.keeps_result && !strstr(symbol, ".constprop") && !strstr(symbol, ".specialized");
    return traits;
}

static bool lists_all(const Dwarf_Die *parameters, size_t count, const char *symbol)
{
    size_t written = 0;
    for (size_t i = 0; i < count; i++)
        written += !die_flag(parameters[i], DW_AT_artificial);
    return written >= demangle_count_parameters(symbol);
}

static bool disagree(const struct place *a, const struct place *b)
{
    struct fetch left = place_read(a, 0, 1), right = place_read(b, 0, 1);
    return left.source == right.source && !left.loads && !right.loads && !left.addend &&
           !right.addend && left.number != right.number;
}

/* By a constant; or, for an address, by what it leads to, unless DWARF shows it at the entry. */
static bool may_be_replaced(const struct parameter *parameter, const struct place *usual,
                            struct traits traits)
{
    bool is_address = type_is_pointer(parameter->type) ||
                      (usual->pieces->is_in_memory && type_is_struct(parameter->type));
    return parameter->place.pieces->fetch.source == FETCH_CONSTANT ||
           (traits.is_optimised && is_address && !parameter->place.piece_count);
}

void signature_read(struct signature *signature, Dwarf_Die function, struct entry entry,
                    struct changes *changes)
{
    struct traits traits = find_traits(function, signature->symbol);
    size_t count;
    Dwarf_Die *dies = find_parameters(function, &count);
    struct place *usual = array_new(count, sizeof *usual);
    struct passing passing = {0};
    signature->has_dwarf = true;
    signature->parameters = array_new(signature->parameter_count = count, sizeof(struct parameter));
    signature->result = (struct parameter){.name = "retval", .type = type_of(function)};
    bool can_follow = give_back(signature, &passing, traits.is_rust) &&
                      (!traits.omits_parameters || lists_all(dies, count, signature->symbol));
    bool is_usual = traits.keeps_parameters;
    /* LLVM may drop a parameter of a function that no other file calls, and not always says so. */
    bool may_be_changed = !traits.is_from_gcc && changes_are_possible(changes, function);
    if (may_be_changed && passing.result_address)
        is_usual &= changes_keep_result_address(changes, function, passing.result_address);
    for (size_t i = 0; i < count; i++) {
        struct parameter *parameter = &signature->parameters[i];
        *parameter = (struct parameter){.name = die_name(dies[i]), .type = type_of(dies[i])};
        if (!traits.has_prologue_only)
            parameter->place = location_at_entry(signature->convention, function, dies[i], entry);
        can_follow =
            can_follow && pass(signature, &passing, parameter->type, traits.is_rust, &usual[i]);
        /* GCC names the register that it will load such an address to, as if it were there. */
        if (traits.is_from_gcc && place_address(&usual[i]).loads)
            parameter->place = (struct place){0};
        /* Callers need not pass what is never used. */
        bool is_removed = !dwarf_hasattr(&dies[i], DW_AT_location) &&
                          (die_has_code(function) || !traits.is_from_gcc);
        if ((may_be_changed && type_size(parameter->type) &&
             (is_removed || may_be_replaced(parameter, &usual[i], traits))) ||
            ((may_be_changed || traits.is_from_gcc) && disagree(&parameter->place, &usual[i])))
            is_usual = false;
        if (is_removed || (may_be_changed && traits.hides_changes))
            usual[i] = (struct place){0};
    }
    for (size_t i = 0; is_usual && i < count; i++)
        if (usual[i].piece_count)
            signature->parameters[i].place = usual[i];
    if (may_be_changed)
        traits.keeps_result = changes_keep_result(changes, function, &signature->result.place,
                                                  traits.hides_changes || !is_usual);
    if (!traits.keeps_result)
        signature->result.place = (struct place){0};
    free(usual);
    free(dies);
}

struct place signature_plain_place(const struct signature *signature, unsigned number,
                                   bool is_float)
{
    struct shape shape = shape_of_scalar(is_float);
    struct passing passing = {0};
    struct place place = signature->convention->give_back(&passing, &shape);
    while (number--)
        place = signature->convention->pass(&passing, &shape);
    return place;
}
