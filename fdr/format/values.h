/* The values of calls: their payloads, and the blocks that give them names and types.
 * docs/log-format.md is the reference. */
#ifndef FDR_FORMAT_VALUES_H
#define FDR_FORMAT_VALUES_H

#include "fdr/format/records.h"

enum { FDR_FIELDS_MAX = 64 };

/* A layout block is this head, and then its fields. */
struct FDR_PACKED fdr_layout_block {
    uint64_t key; /* A hash of the fields, so equal layouts share it in all logs. */
};

/* The number or the text that a value of this type has in a payload. */
enum fdr_value_type {
    FDR_VALUE_SIGNED,
    FDR_VALUE_UNSIGNED,
    FDR_VALUE_HEX, /* Pointers too. */
    FDR_VALUE_BOOL,
    FDR_VALUE_FLOAT,
    FDR_VALUE_ERRNO,
    FDR_VALUE_HOLDER, /* The tid of a thread that held the lock when the wait for it began. */
    FDR_VALUE_TEXT,   /* A uint8_t size, and so many bytes. */
    FDR_VALUE_LOCK,   /* A symbol as a text, then the offset in it; or no text and the address. */
    FDR_VALUE_TYPES,
};

/* Then follow its zero-terminated name, and for each constant of an enum a uint64_t and a
 * zero-terminated name. */
struct FDR_PACKED fdr_field {
    uint8_t type;
    uint8_t bits; /* Of a number. Those above are 0, in a constant too. */
    uint16_t constant_count;
};

/* A payload of values is this head, and then for consecutive fields a state and perhaps a value.
 * A number is a uint64_t. */
struct FDR_PACKED fdr_values_head {
    uint64_t key;
    uint8_t first_field;
};

/* Only the first two are followed by a value. */
enum fdr_value_state {
    FDR_VALUE_WHOLE,
    FDR_VALUE_CUT,        /* The text goes on. */
    FDR_VALUE_NULL,       /* A null pointer stands for the text. */
    FDR_VALUE_UNREADABLE, /* The way to it leads through a bad pointer. */
    FDR_VALUE_UNKNOWN,    /* The optimiser has removed it, or nothing says where it is. */
    FDR_VALUE_ABSENT,     /* It means nothing in this call, as errno after a success. */
};

#endif
