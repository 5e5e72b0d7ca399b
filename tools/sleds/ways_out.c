#include "tools/sleds/ways_out.h"

#include "tools/base/array.h"

#include <stdlib.h>

struct scan {
    struct binary *binary;
    const char *name;
    struct sled *sleds; /* By address. */
    size_t sled_count;
    struct code_range hot;
    struct code_range *parts; /* Those split off it, as far as they are known. */
    size_t part_count;
    enum { FRAME_NOT_YET, FRAME_BUILT, FRAME_JUST_GONE } frame;
    bool has_jumped;
    struct ways_out found;
};

static struct instruction decode(struct scan *scan, uint64_t address)
{
    struct instruction decoded = {.size = 1, .step = STEP_UNKNOWN};
    struct bytes code = binary_code(scan->binary, address);
    if (code.size)
        decoder_read(scan->binary->decoder, code, address, &decoded);
    return decoded;
}

/* Code that cannot be reached may be given a label at the very end, where the next function may
 * start too. A jump there is a tail call only if the function has no frame. */
static bool holds(const struct scan *scan, const struct code_range *range, struct instruction jump)
{
    if (jump.target == range->end)
        return jump.step == STEP_BRANCH || scan->frame == FRAME_BUILT;
    return range->start <= jump.target && jump.target < range->end;
}

static void note_part(struct scan *scan, const struct code_range *part)
{
    for (size_t i = 0; i < scan->part_count; i++)
        if (scan->parts[i].start == part->start && scan->parts[i].end == part->end)
            return;
    ARRAY_ADD(scan->parts, scan->part_count) = *part;
}

static bool stays_within(struct scan *scan, struct instruction jump)
{
    if (holds(scan, &scan->hot, jump))
        return true;
    const struct code_range *part = binary_cold_part(scan->binary, jump.target, scan->name);
    if (part && holds(scan, part, jump)) {
        note_part(scan, part);
        return true;
    }
    /* For an erratum of the Cortex-A53, the linker moves one instruction away and jumps back. */
    if (scan->binary->map.machine != EM_AARCH64)
        return false;
    struct instruction back = decode(scan, jump.target + 4);
    return back.step == STEP_JUMP && back.target != scan->hot.start &&
           holds(scan, &scan->hot, back);
}

static void follow_frame(struct scan *scan, struct instruction decoded)
{
    if (decoded.traits & SHRINKS_STACK)
        scan->frame = FRAME_JUST_GONE;
    else if (decoded.traits & GROWS_STACK || decoded.step == STEP_CALL)
        scan->frame = FRAME_BUILT;
}

/* The code after a jump or a return is reached from somewhere before the epilogue. */
static void end_block(struct scan *scan)
{
    if (scan->frame == FRAME_JUST_GONE)
        scan->frame = FRAME_BUILT;
    scan->has_jumped = true;
}

/* An indirect jump may be a switch. It is taken for a tail call if it follows an epilogue, goes
 * through the GOT, or ends the function's only straight run of code. */
static bool leaves(struct scan *scan, struct instruction decoded, uint64_t address)
{
    if (decoded.step == STEP_RETURN)
        return true;
    if (decoded.step != STEP_INDIRECT)
        return !stays_within(scan, decoded);
    bool is_only_jump =
        !scan->has_jumped && !scan->part_count && address + decoded.size == scan->hot.end;
    return scan->frame == FRAME_JUST_GONE || is_only_jump || decoded.reference == REFERS_TO_MEMORY;
}

static void scan_range(struct scan *scan, struct code_range range)
{
    const struct sled_arch *arch = sled_arch_of(&scan->binary->map);
    const struct sled *sled = scan->sleds, *sleds_end = sled + scan->sled_count;
    bool follows_sled = false;
    for (uint64_t at = range.start; at < range.end;) {
        while (sled < sleds_end && sled->address < at)
            sled++;
        if (sled < sleds_end && sled->address == at && sled->kind < SLED_KIND_COUNT) {
            struct sled_site site = binary_site(scan->binary, sled);
            bool is_ret = sled_is_return(&scan->binary->map, &site);
            follows_sled = (sled->kind == SLED_EXIT || sled->kind == SLED_TAIL) && !is_ret;
            if (is_ret)
                end_block(scan);
            at += arch->size(sled->kind);
            continue;
        }
        struct instruction decoded = decode(scan, at);
        if (decoded.step == STEP_UNKNOWN) {
            /* The next sled is the next place where an instruction is known to start. */
            scan->found.is_complete = false;
            at = sled < sleds_end && sled->address > at ? sled->address : range.end;
            continue;
        }
        if (decoded.step <= STEP_CALL || decoded.step == STEP_TRAP) {
            follow_frame(scan, decoded);
        } else {
            if (!follows_sled && leaves(scan, decoded, at))
                ARRAY_ADD(scan->found.unrecorded, scan->found.count) = at;
            follows_sled = false;
            end_block(scan);
        }
        at += decoded.size;
    }
}

static int compare_sleds(const void *a, const void *b)
{
    return ORDER(((const struct sled *)a)->address, ((const struct sled *)b)->address);
}

struct ways_out ways_out_find(struct binary *binary, uint32_t index)
{
    const struct sled_function *function = &binary->map.functions[index];
    if (!binary->has_symbols || !function->size)
        return (struct ways_out){0};
    struct scan scan = {
        .binary = binary,
        .name = sled_map_name(&binary->map, index),
        .sleds = array_new(function->sled_count, sizeof *scan.sleds),
        .sled_count = function->sled_count,
        .hot = {.start = function->address, .end = function->address + function->size},
        .found.is_complete = true,
    };
    memcpy(scan.sleds, &binary->map.sleds[function->first_sled],
           scan.sled_count * sizeof *scan.sleds);
    qsort(scan.sleds, scan.sled_count, sizeof *scan.sleds, compare_sleds);
    /* No direct jump may lead to a part, as when it is a case of a switch. */
    for (const struct sled *sled = scan.sleds; sled < scan.sleds + scan.sled_count; sled++) {
        const struct code_range *part = binary_cold_part(binary, sled->address, scan.name);
        if (part && sled->address < part->end)
            note_part(&scan, part);
    }
    scan_range(&scan, scan.hot);
    for (size_t i = 0; i < scan.part_count; i++)
        scan_range(&scan, scan.parts[i]);
    free(scan.parts);
    free(scan.sleds);
    return scan.found;
}
