/* The two kinds of site behind live.h. */
#ifndef PATCHER_LIVE_KINDS_H
#define PATCHER_LIVE_KINDS_H

#include "patcher/code_pages.h"
#include "patcher/live.h"

static inline struct code_pages live_pages(const struct live_code *code)
{
    return (struct code_pages){code->base, code->segments, code->segment_count,
                               code->map && code->map->has_bti};
}

/* Keeps the function off for good. */
void live_refuse(struct live_code *code, uint32_t function, const char *reason);

/* Each is a part of live_switch(). */
const char *sleds_switch(struct live_code *code, const uint8_t *wanted, uint32_t first,
                         uint32_t end);
const char *detours_put_in(struct live_code *code, const uint8_t *wanted, uint32_t first,
                           uint32_t end);
const char *detours_take_out(struct live_code *code, const uint8_t *wanted, uint32_t first,
                             uint32_t end);

/* Each is a part of live_undo(). */
uint32_t sleds_undo(struct live_code *code);
uint32_t detours_undo(struct live_code *code);

uintptr_t detours_file_base(const struct detours *detours);

bool sleds_were_reloaded(const struct live_code *code);
bool detours_were_reloaded(const struct live_code *code);

struct code_pages detours_file(const struct detours *detours);
void detours_close(struct detours *detours);

#endif
