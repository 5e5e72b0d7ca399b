/* Follows a recipe, and writes what it finds as payloads. Context: a hook. */
#ifndef RUNTIME_EVENT_VALUES_ENCODE_H
#define RUNTIME_EVENT_VALUES_ENCODE_H

#include "fdr/protocol/recipes.h"
#include "runtime/event/arch/arch.h"
#include "runtime/event/payload.h"
#include "runtime/event/targets.h"
#include "runtime/event/values/peek.h"

/* The arguments or the results of one call. */
struct reading {
    const struct recipe *recipe;
    uintptr_t frame;
    const uintptr_t *saved; /* NULL if the registers do not hold the values. */
    uint64_t now;           /* The ticks of the call's start; or 0. */
    uint32_t next, end;     /* Among the recipe's captures. */
    struct peeker *peeker;  /* values_encode() sets it. */
};

INLINE uint64_t saved_register(const uintptr_t *saved, unsigned number)
{
    return saved[arch_saved_places[number] - 1];
}

INLINE uint64_t first_argument(const uintptr_t *saved)
{
    return saved_register(saved, JUMP_FIRST_ARGUMENT);
}

enum { NUMBER_ROOM = 1 + sizeof(uint64_t) };

/* Each put_...() returns the end of what it has written. */

INLINE char *put_number(char *at, uint64_t number)
{
    *at = FDR_VALUE_WHOLE;
    *(loose_word *)(at + 1) = number;
    return at + NUMBER_ROOM;
}

/* For one that has a `register_mask`. */
INLINE char *put_register(char *at, const struct capture *capture, const uintptr_t *saved)
{
    return put_number(at, saved_register(saved, capture->value.number) & capture->register_mask);
}

/* NULL if the value is not sure to fit. */
HIDDEN char *put_capture(char *at, const char *limit, const struct capture *capture,
                         const struct reading *reading);

/* Writes as many values as are sure to fit, at least one, and moves `next` past them. Returns the
 * payload's size. */
INLINE uint32_t values_encode(struct reading *reading, char payload[QUICK_PAYLOAD])
{
    *(struct fdr_values_head *)payload =
        (struct fdr_values_head){reading->recipe->key, (uint8_t)reading->next};
    char *at = payload + sizeof(struct fdr_values_head), *limit = payload + QUICK_PAYLOAD;
    struct peeker peeker;
    peeker.frame = reading->frame;
    peeker.reads = 0;
    for (; reading->next < reading->end; reading->next++) {
        const struct capture *capture = &reading->recipe->captures[reading->next];
        if (LIKELY(capture->register_mask && reading->saved && at <= limit - NUMBER_ROOM)) {
            at = put_register(at, capture, reading->saved);
            continue;
        }
        /* A copy lets the compiler keep the reading in registers. */
        struct reading copy = *reading;
        copy.peeker = &peeker;
        char *end = put_capture(at, limit, capture, &copy);
        if (!end)
            break;
        at = end;
    }
    return (uint32_t)(at - payload);
}

#endif
