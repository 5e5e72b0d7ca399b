/* Turns the payloads FDR_PAYLOAD_ARGUMENTS and FDR_PAYLOAD_RESULTS into named, typed values. Either
 * belongs to its thread's innermost open call, which may have several of each. */
#ifndef TOOLS_VALUES_DECODE_H
#define TOOLS_VALUES_DECODE_H

#include "fdr/format/values.h"
#include "tools/base/table.h"
#include "tools/base/text.h"

/* A key means the same in every log, so one set serves them all. All zero is empty. */
struct layouts {
    struct layout *items;
    size_t count;
    struct table by_key;
};

/* Takes the payload of an FDR_BLOCK_LAYOUT, which must outlive the set. False if it is damaged. */
bool layouts_add(struct layouts *layouts, struct bytes block);
void layouts_free(struct layouts *layouts);

struct value {
    const char *name; /* The parameter's, the EXPR without its suffix, or "retval". */
    enum fdr_value_type type;
    enum fdr_value_state state; /* Never FDR_VALUE_ABSENT. */
    union {
        uint64_t number;
        int64_t signed_number;
        double real;
    };
    /* A text, a lock's symbol, or the name of an enum's constant or of an errno; else empty. */
    struct bytes text;
};

static inline bool value_is_known(const struct value *value)
{
    return value->state <= FDR_VALUE_CUT;
}

/* Returns how many values it has stored, at most `room`; FDR_FIELDS_MAX is enough for all payloads
 * of a call. They point into the payload and the layouts. It stops at damage, and gives none if the
 * layout is missing. Context: any number of threads. */
size_t values_decode(const struct layouts *layouts, struct bytes payload, struct value *values,
                     size_t room);

/* For people, and safe for a terminal: 42, 0x7f00, RED, "user:*", locks+0x140, <unreadable>. */
void text_value(struct text *text, const struct value *value);

/* Whether JSON has it as a number or a boolean. Otherwise it is a string. */
bool value_is_number(const struct value *value);

/* As text_value(), but a text stands as it is, without quotes or escapes. */
void text_value_raw(struct text *text, const struct value *value);

void text_value_json(struct text *text, const struct value *value);

#endif
