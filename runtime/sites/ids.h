/* The ids of functions and scopes, and the tables that they index. Context: the control lock. */
#ifndef RUNTIME_SITES_IDS_H
#define RUNTIME_SITES_IDS_H

#include "runtime/event/process.h"

/* What has been asked of a function. */
enum {
    CHOICE_ON = 1,
    CHOICE_ALLOWED = 2,   /* By `only` and `skip`. */
    CHOICE_PINNED = 4,    /* Asked for by name, so the budget leaves it on. */
    CHOICE_THROTTLED = 8, /* The budget keeps it off. */
    CHOICE_DROPPED = 16,  /* And has given up on it, if its detours cannot come back. */
    CHOICE_ABSENT = 32,   /* `patch` has not picked it, or it is not safe to patch. */
    CHOICE_BROUGHT = 64,  /* On and pinned, as a function that is named may tail-call it. */
};

/* Whether the budget has to leave it on. */
static inline bool choice_is_pinned(uint8_t choice)
{
    return choice & (CHOICE_PINNED | CHOICE_BROUGHT);
}

static inline bool choice_is_on(uint8_t choice)
{
    choice |= choice & CHOICE_BROUGHT ? CHOICE_ON : 0;
    return (choice & (CHOICE_ON | CHOICE_THROTTLED | CHOICE_ABSENT)) == CHOICE_ON;
}

struct id_tables {
    _Atomic uint16_t flags[ID_LIMIT]; /* process.ids */
    _Atomic bool repeats[ID_LIMIT];   /* Its entry sled may lie in a loop. */
    uint8_t choices[ID_LIMIT];
    uint8_t tails[ID_LIMIT];   /* See tails.h. */
    uint8_t groups[ID_LIMIT];  /* The sleds that should be on. */
    uint32_t packed[ID_LIMIT]; /* handlers.packed_ids */
};

/* Only the pages in use take memory. */
extern HIDDEN struct id_tables *id_tables;

/* False without memory. */
bool ids_start(void);

/* The first of `count` new ids, or 0 past the limit. Context: any. */
uint32_t ids_allocate(uint32_t count);

/* All ids so far are below this. */
uint32_t ids_end(void);

#endif
