#include "tools/values/object.h"

#include <stdio.h>
#include <stdlib.h>

enum { PLAIN_PARAMETERS_MAX = 64, NAMES_LISTED_SIZE = 1500 };

struct object object_of_parameter(const struct signature *signature,
                                  const struct parameter *parameter)
{
    return (struct object){.type = parameter->type,
                           .place = parameter->place,
                           .is_result = parameter == &signature->result};
}

struct object object_member(const struct object *object, const struct member *member)
{
    struct object part = {
        member->type,      0,    object->place, member->bit_offset, member->bit_size,
        object->is_result, false};
    part.place.offset += member->offset;
    return part;
}

struct object object_target(const struct object *pointer)
{
    return (struct object){.type = type_of(pointer->type),
                           .place = place_at(place_read(&pointer->place, 0, WORD_SIZE)),
                           .is_result = pointer->is_result};
}

static void list_name(struct text *text, const char *name, size_t index)
{
    if (text->size < NAMES_LISTED_SIZE)
        text_format(text, "%s%s%s", index ? ", " : "", name,
                    text->size + strlen(name) >= NAMES_LISTED_SIZE ? " and more" : "");
}

/* From 1; or 0 if the name is no such word with a number. */
static unsigned number_after(const char *word, const char *name)
{
    char *end = NULL;
    unsigned long number = starts_with(name, word) ? strtoul(name + strlen(word), &end, 10) : 0;
    return number && number <= PLAIN_PARAMETERS_MAX && !*end ? (unsigned)number : 0;
}

static void explain_root(const struct signature *signature, const char *root, struct text *why)
{
    if (!signature->has_dwarf) {
        text_format(why,
                    "it has no debug information, and so no '%s'; install its debug file or build "
                    "with -g, or write arg1, arg2, ... or retval",
                    root);
        return;
    }
    text_format(why, "it has no '%s'; it has ", root);
    for (size_t i = 0; i < signature->parameter_count; i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "arg%zu", i + 1);
        list_name(why, *signature->parameters[i].name ? signature->parameters[i].name : numbered,
                  i);
    }
    if (signature->result.type.addr)
        list_name(why, "retval", signature->parameter_count);
    else if (!signature->parameter_count)
        text_put(why, "no parameter and no result");
}

static bool find_root(const struct signature *signature, const struct expression *expression,
                      struct object *object)
{
    const char *root = expression->root;
    unsigned integer = number_after("arg", root), vector = number_after("fparg", root);
    bool is_result = !strcmp(root, "retval");
    const struct parameter *found = NULL;
    if (is_result && signature->result.type.addr)
        found = &signature->result;
    for (size_t i = 0; !found && i < signature->parameter_count; i++)
        if (!strcmp(signature->parameters[i].name, root))
            found = &signature->parameters[i];
    if (!found && integer && integer <= signature->parameter_count)
        found = &signature->parameters[integer - 1];
    if (found) {
        *object = object_of_parameter(signature, found);
        return true;
    }
    bool is_float = vector || (is_result && expression->format == 'f' && !expression->step_count);
    *object = (struct object){.place = signature_plain_place(signature, integer + vector, is_float),
                              .is_result = is_result,
                              .is_float = is_float};
    /* A suffix insists: variable arguments and line tables have no types. */
    return (integer || vector || is_result) &&
           (!signature->has_dwarf || expression->format || vector);
}

static bool find_member(struct object *object, const char *name, struct text *why)
{
    /* Rust has references to references. */
    for (int i = 0; i < 2 && type_is_pointer(object->type); i++)
        *object = object_target(object);
    size_t count, at = 0;
    struct member *members = type_members(object->type, &count);
    while (at < count && strcmp(members[at].name, name) != 0)
        at++;
    if (at < count)
        *object = object_member(object, &members[at]);
    else if (count)
        text_format(why, "%s has no member '%s'; it has ",
                    *die_name(object->type) ? die_name(object->type) : "the struct", name);
    else if (type_is_struct(object->type))
        text_format(why, "the debug information lists no member of %s", die_name(object->type));
    else
        text_format(why, "what stands before '%s' %s", name,
                    object->type.addr ? "is no struct, nor points to one"
                                      : "has no type; [N] gives the Nth word that it points to");
    for (size_t i = 0; at == count && i < count; i++)
        list_name(why, members[i].name, i);
    free(members);
    return at < count;
}

static bool find_element(struct object *object, int32_t index, struct text *why)
{
    uint64_t stride = WORD_SIZE;
    if (die_tag(object->type) == DW_TAG_array_type) {
        Dwarf_Die array = object->type;
        int64_t length = type_length(array, object->dimension++);
        if (index < 0 || (length > 1 && index >= length)) {
            text_format(why, "the array has no element %d; it has %ld", index, (long)length);
            return false;
        }
        stride = type_size(type_completed(type_of(array)));
        for (unsigned later = object->dimension; (length = type_length(array, later)) >= 0; later++)
            stride *= (uint64_t)length;
        if (type_length(array, object->dimension) < 0)
            object->type = type_of(array), object->dimension = 0;
    } else if (object->type.addr && !type_is_pointer(object->type)) {
        text_put(why, "only a pointer or an array has elements");
        return false;
    } else if ((*object = object_target(object)).type.addr) {
        stride = type_size(type_completed(object->type));
    }
    if (!stride && index)
        text_put(why, "the debug information does not give the size of an element");
    object->place.offset += (uint64_t)index * stride;
    return stride || !index;
}

bool object_find(const struct signature *signature, const struct expression *expression,
                 struct object *object, struct text *why)
{
    if (!find_root(signature, expression, object)) {
        explain_root(signature, expression->root, why);
        return false;
    }
    for (const struct expression_step *step = expression->steps;
         step < expression->steps + expression->step_count; step++) {
        if (type_is_reference(object->type))
            *object = object_target(object);
        Dwarf_Die owned = step->index ? (Dwarf_Die){0} : type_owned(object->type);
        if (owned.addr) {
            *object = object_target(object);
            object->type = owned;
        }
        if (step->member ? !find_member(object, step->member, why)
                         : !owned.addr && !find_element(object, step->index, why))
            return false;
        if (object->place.pieces->fetch.loads >= FETCH_LOADS_MAX - 1) {
            text_format(why, "it leads through more than %d pointers", FETCH_LOADS_MAX - 1);
            return false;
        }
    }
    return true;
}
