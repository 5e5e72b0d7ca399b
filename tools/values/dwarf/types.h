/* DWARF's types. One that is void or cannot be read is a DIE of zeros, whose tag is 0. */
#ifndef TOOLS_VALUES_DWARF_TYPES_H
#define TOOLS_VALUES_DWARF_TYPES_H

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* Bounds each walk through types, which a damaged file may lead in a circle. */
enum { TYPE_DEPTH_MAX = 16 };

#define FOR_EACH_CHILD(child, parent)                                                      \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) ? NULL : &(child); more_; \
         more_ = dwarf_siblingof(&(child), &(child)) ? NULL : more_)

int die_tag(Dwarf_Die die);
const char *die_name(Dwarf_Die die); /* "" if it has none. */
bool die_has_code(Dwarf_Die die);

/* These also look in the declaration and in the abstract origin. */
uint64_t die_number(Dwarf_Die die, unsigned attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die die, unsigned attribute);

/* The type of a variable, a member, a result, an element or a pointer's target, without typedefs
 * and qualifiers. */
Dwarf_Die type_of(Dwarf_Die die);

/* The file in which type_completed() looks from now on; or NULL. Context: one thread. */
void types_come_from(Dwarf *dwarf);

/* For a struct that is only declared, the definition in another unit, if there is one. */
Dwarf_Die type_completed(Dwarf_Die type);

uint64_t type_size(Dwarf_Die type);  /* 0 if it is not known. */
bool type_is_struct(Dwarf_Die type); /* Or a class, or a union. */
bool type_is_reference(Dwarf_Die type);
bool type_is_pointer(Dwarf_Die type); /* Or a reference. */
bool type_is_char(Dwarf_Die type);

/* The length of an array in one dimension; 0 if it is open; -1 past the last. */
int64_t type_length(Dwarf_Die array, unsigned dimension);

struct member {
    const char *name;
    Dwarf_Die type;
    uint64_t offset;
    unsigned bit_offset, bit_size; /* Within the byte at `offset`. A size of 0 is no bit field. */
    uint64_t alignment;            /* If the source asks for one. */
};

/* Lists those of base classes and of unnamed members too. Free the result. */
struct member *type_members(Dwarf_Die type, size_t *count);

/* Whether C++ passes it by its address, since copying it takes code. */
bool type_is_passed_by_address(Dwarf_Die type);

/* Where std::string, std::string_view, and Rust's &str and String keep their text. */
struct text_shape {
    uint64_t pointer, length;
};
bool type_is_text(Dwarf_Die type, struct text_shape *shape);

/* The target of a std::unique_ptr or std::shared_ptr, whose first word points to it; or void. */
Dwarf_Die type_owned(Dwarf_Die type);

#endif
