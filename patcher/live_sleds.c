/* Switches sleds: a compiler's, or those in the stubs of detours. */
#include "patcher/edits.h"
#include "patcher/live_kinds.h"
#include "read_jump.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { WITNESS_OFFSET = 4, SPARSE_BYTES = 1024 };

_Static_assert((int)SLED_SIZE_MAX <= EDIT_SIZE_MAX, "an edit puts a whole sled back");

/* A sled as the compiler wrote it. */
struct sled_original {
    uint8_t bytes[SLED_SIZE_MAX];
    uint32_t size; /* 0 while there is nothing to put back. */
    uint32_t slot; /* Its own, if it has had one. It gets the same when it is written again. */
};

static inline struct sled_site site_of(const struct live_code *code, const struct sled *sled)
{
    uintptr_t address = code->base + sled->address;
    size_t available = span_holds(code->first_code, address)
                           ? code->first_code.end - address
                           : code_available(live_pages(code), address);
    return (struct sled_site){.kind = sled->kind,
                              .address = address,
                              .code = available ? (const uint8_t *)address : NULL,
                              .available = available};
}

struct live_jump live_tail_jump(const struct live_code *code, uint32_t sled)
{
    const struct sled_arch *arch = sled_arch_of(code->map);
    struct sled_site site = site_of(code, &code->map->sleds[sled]);
    if (site.available <= arch->size(SLED_TAIL) || !arch->is_tail(&site))
        return (struct live_jump){0};
    struct jump jump = jump_read(site.code + arch->size(SLED_TAIL));
    struct code_pages file = live_file(code);
    uintptr_t slot = 0, target = 0;
    if (jump_uses_registers(jump)) {
        if (code_available(live_pages(code), site.address - JUMP_LOOK_BACK) > JUMP_LOOK_BACK)
            slot = jump_slot_before(site.code, jump.base);
    } else if (jump.loads) {
        slot = jump.offset;
    } else if ((target = jump.offset) && code_available(file, target)) {
        slot = jump_stub_slot((const uint8_t *)target);
    }
    if (slot && code_segment_at(file, slot, PT_LOAD))
        return (struct live_jump){*(const volatile uintptr_t *)slot, slot};
    return (struct live_jump){target, 0};
}

static bool make_slots(struct live_code *code)
{
    const struct sled_map *map = code->map;
    size_t count = TRAMPOLINE_CONDITIONAL + (size_t)map->sled_count; /* Few are ever touched. */
    code->slots = code_map_near(code_span(live_pages(code)), count * sizeof *code->slots,
                                sled_arch_of(map)->reach);
    if (!code->slots)
        return false;
    code->slot_count = count;
    for (; code->slots_used < TRAMPOLINE_CONDITIONAL; code->slots_used++)
        code->slots[code->slots_used].trampoline = (uintptr_t)code->trampolines[code->slots_used];
    return true;
}

static bool protect_slots(const struct live_code *code, int protection)
{
    return !mprotect(code->slots, code->slot_count * sizeof *code->slots, protection);
}

static bool protect_code(const struct live_code *code, struct span span, bool writable)
{
    if (!writable && !code->flushes_each_sled)
        code_flush(live_pages(code), span);
    return code_protect(live_pages(code), span, writable);
}

void live_refuse(struct live_code *code, uint32_t function, const char *reason)
{
    code->states[function] |= LIVE_REFUSED;
    code->refused++;
    code->refused_function = function;
    code->refusal = reason;
}

static void flush_sled(const struct live_code *code, uintptr_t address, size_t size)
{
    if (code->flushes_each_sled)
        __builtin___clear_cache((char *)address, (char *)address + size);
}

static void write_body(struct live_code *code, uint32_t function, uint32_t index)
{
    const struct sled_arch *arch = sled_arch_of(code->map);
    struct sled_site site = site_of(code, &code->map->sleds[index]);
    uint32_t id = code->first_id + function;
    enum sled_kind kind = arch->is_tail(&site) ? SLED_TAIL : site.kind;
    struct sled_slot *slot = &code->slots[sled_is_event(kind) ? 0 : kind];
    site.in_loop =
        index == code->map->functions[function].first_sled && live_entry_may_repeat(code, function);
    size_t special = sled_is_event(site.kind) || site.kind == SLED_EXIT ? 0
                     : arch->is_conditional(&site)                      ? TRAMPOLINE_CONDITIONAL
                     : arch->has_live_red_zone(&site) ? TRAMPOLINE_RED_ZONE + site.kind
                                                      : 0;
    struct sled_original *original =
        code->originals ? &code->originals[index] : &(struct sled_original){0};
    if (special) {
        if (!original->slot)
            original->slot = (uint32_t)code->slots_used++;
        slot = &code->slots[original->slot];
        *slot = (struct sled_slot){(uintptr_t)code->trampolines[special], id};
    }
    struct sled_patch patch;
    arch->encode(&site, id, (uintptr_t)slot, &patch);
    struct live_head *head = &code->heads[index];
    *head = (struct live_head){.on = patch.on_head};
    memcpy(&head->now, site.code, patch.head_size);
    memcpy(&head->off, patch.off, patch.head_size);
    code->head_sizes[site.kind] = patch.head_size;
    if (sled_is_event(site.kind))
        return;
    if (edits_will_undo)
        memcpy(original->bytes, site.code, original->size = patch.size);
    uint32_t before;
    memcpy(&before, site.code + WITNESS_OFFSET, sizeof before);
    memcpy((uint8_t *)site.address + patch.head_size, patch.off + patch.head_size,
           (size_t)patch.size - patch.head_size);
    flush_sled(code, site.address, patch.size);
    if (memcmp(&before, site.code + WITNESS_OFFSET, sizeof before) != 0)
        code->witness = site.code;
}

static void prepare(struct live_code *code, uint32_t function)
{
    const struct sled_function *entry = &code->map->functions[function];
    uint32_t end = entry->first_sled + entry->sled_count;
    const char *flaw = sled_check_function(code->map, function);
    if (flaw) {
        live_refuse(code, function, flaw);
        return;
    }
    for (uint32_t i = entry->first_sled; i < end; i++) {
        struct sled_site site = site_of(code, &code->map->sleds[i]);
        const char *reason = sled_check(code->map, &site);
        if (reason && !sled_is_event(site.kind)) {
            live_refuse(code, function, reason);
            return;
        }
        /* A bad event sled stays off, and costs its function nothing else. */
        code->heads[i].on = !reason;
        if (reason)
            code->event_refusal = reason;
    }
    struct sled_site first = site_of(code, &code->map->sleds[entry->first_sled]);
    if (!code->detours && sled_may_be_in_loop(code->map, function, &first))
        code->states[function] |= LIVE_IN_LOOP;
    for (uint32_t i = entry->first_sled; i < end; i++)
        if (code->heads[i].on)
            write_body(code, function, i);
    code->states[function] |= LIVE_PREPARED;
}

/* Leaves alone a head that someone else has changed, as a debugger does. */
#define REPLACE_HEAD(type, address, from, to)                                                  \
    (atomic_load_explicit((_Atomic(type) *)(address), memory_order_relaxed) == (type)(from) && \
     (atomic_store_explicit((_Atomic(type) *)(address), (type)(to), memory_order_relaxed), true))

static bool replace_head(uintptr_t address, size_t size, uint32_t from, uint32_t to)
{
    if (size == sizeof(uint8_t))
        return REPLACE_HEAD(uint8_t, address, from, to);
    if (size == sizeof(uint16_t))
        return REPLACE_HEAD(uint16_t, address, from, to);
    return REPLACE_HEAD(uint32_t, address, from, to);
}

static void flip(struct live_code *code, uint32_t function, uint8_t wanted)
{
    const struct sled_function *entry = &code->map->functions[function];
    uint8_t changed = (code->states[function] ^ wanted) & LIVE_ALL;
    /* Exits go on before entries and off after them, as they stand later in the map. */
    for (uint32_t n = 0; n < entry->sled_count; n++) {
        uint32_t i = entry->first_sled + (wanted & LIVE_ENTRIES ? entry->sled_count - 1 - n : n);
        const struct sled *sled = &code->map->sleds[i];
        struct live_head *head = &code->heads[i];
        uint8_t group =
            sled->kind == SLED_EXIT || sled->kind == SLED_TAIL ? LIVE_EXITS : LIVE_ENTRIES;
        if (!(changed & group) || !head->on)
            continue;
        uint32_t next = wanted & group ? head->on : head->off;
        if (replace_head(code->base + sled->address, code->head_sizes[sled->kind], head->now, next))
            head->now = next;
        else
            code->disturbed += wanted & group && head->now != next;
        flush_sled(code, code->base + sled->address, code->head_sizes[sled->kind]);
    }
    code->states[function] ^= changed;
}

static bool needs_change(const struct live_code *code, uint32_t function, const uint8_t *wanted)
{
    return (code->states[function] & LIVE_ALL) != (wanted[function] & LIVE_ALL) &&
           !(code->states[function] & (LIVE_REFUSED | LIVE_STUCK));
}

/* Bodies first, unreachable; once every CPU has seen them, a head may lead there. */
static void write_bodies(struct live_code *code, const uint8_t *wanted, uint32_t first,
                         uint32_t end, struct span span)
{
    if (edits_will_undo && !code->detours && !code->originals)
        code->originals = calloc(code->map->sled_count, sizeof *code->originals);
    for (uint32_t function = first; function < end; function++)
        if (needs_change(code, function, wanted) && !(code->states[function] & LIVE_PREPARED))
            prepare(code, function);
    if (code->witness)
        memcpy(&code->witness_body, code->witness + WITNESS_OFFSET, sizeof code->witness_body);
    protect_code(code, span, false);
    live_synchronize();
}

const char *sleds_switch(struct live_code *code, const uint8_t *wanted, uint32_t first,
                         uint32_t end)
{
    const struct sled_map *map = code->map;
    struct span span = {UINTPTR_MAX, 0};
    size_t unprepared = 0, changing = 0;
    for (uint32_t function = first; function < end; function++) {
        if (!needs_change(code, function, wanted))
            continue;
        changing++;
        unprepared += !(code->states[function] & LIVE_PREPARED);
        const struct sled *sled = &map->sleds[map->functions[function].first_sled];
        for (uint32_t count = map->functions[function].sled_count; count--; sled++) {
            span.start = MIN(span.start, code->base + sled->address);
            span.end = MAX(span.end, code->base + sled->address + SLED_SIZE_MAX);
        }
    }
    if (span.start > span.end)
        return NULL;
    if (!code->slots && !make_slots(code))
        return code_no_memory_near;

    code->flushes_each_sled = changing < (span.end - span.start) / SPARSE_BYTES;
    bool writable = protect_code(code, span, true);
    if (writable && unprepared && (writable = protect_slots(code, PROT_READ | PROT_WRITE))) {
        /* With a sled on nearly every page, one call copies them faster than their faults would. */
        uintptr_t page = (uintptr_t)getpagesize(), start = span.start / page * page;
        if (unprepared > (span.end - start) / page)
            madvise((void *)start, span.end - start, MADV_POPULATE_WRITE);
        write_bodies(code, wanted, first, end, span);
        writable = protect_code(code, span, true);
    }
    int error = errno;
    if (unprepared)
        protect_slots(code, PROT_READ);
    for (uint32_t function = first; writable && function < end; function++)
        if (needs_change(code, function, wanted))
            flip(code, function, wanted[function]);
    protect_code(code, span, false);
    return writable ? NULL : code_failure(error);
}

static bool is_original(const struct live_code *code, uint32_t index)
{
    const struct sled_original *original = &code->originals[index];
    return !memcmp((void *)(code->base + code->map->sleds[index].address), original->bytes,
                   original->size);
}

/* With any sled put back, the function must be prepared anew. False if it is still prepared. */
static bool note_undone(struct live_code *code, uint32_t function)
{
    const struct sled_function *entry = &code->map->functions[function];
    uint32_t end = entry->first_sled + entry->sled_count;
    bool is_undone = false, was_kept = false;
    for (uint32_t i = entry->first_sled; i < end; i++) {
        was_kept |= code->originals[i].size;
        is_undone |= code->originals[i].size && is_original(code, i);
    }
    for (uint32_t i = entry->first_sled; is_undone && i < end; i++)
        code->originals[i].size = 0;
    if (is_undone)
        code->states[function] &= (uint8_t)~LIVE_PREPARED;
    return is_undone || !was_kept;
}

uint32_t sleds_undo(struct live_code *code)
{
    const struct sled_map *map = code->map;
    struct edits edits = {0};
    uint32_t left = 0;
    if (!code->originals)
        return 0;
    for (uint32_t function = 0; function < map->function_count; function++) {
        const struct sled_function *entry = &map->functions[function];
        for (uint32_t i = entry->first_sled; i < entry->first_sled + entry->sled_count; i++)
            /* A trampoline that returns to a sled's end still reads the call before it. */
            if (!live_groups(code, function) && !is_original(code, i))
                edits_add(&edits, function, code->base + map->sleds[i].address,
                          code->originals[i].bytes, code->originals[i].size, EDIT_NOT_AT_END);
    }
    edits_ask(&edits);
    code->witness = NULL;
    for (uint32_t function = 0; function < map->function_count; function++) {
        left += !note_undone(code, function);
        if (code->states[function] & LIVE_PREPARED)
            code->witness = site_of(code, &map->sleds[map->functions[function].first_sled]).code;
    }
    if (code->witness)
        memcpy(&code->witness_body, code->witness + WITNESS_OFFSET, sizeof code->witness_body);
    return left;
}

bool sleds_were_reloaded(const struct live_code *code)
{
    return code->witness && memcmp(code->witness + WITNESS_OFFSET, &code->witness_body,
                                   sizeof code->witness_body) != 0;
}
