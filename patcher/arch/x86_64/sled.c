/* Kind             The compiler's       Patched, off                    On
 * entry, tail      eb 09, 9-byte nop    cmp rax, slot; cmp eax, id      call *slot; cmp eax, id
 * exit             c3, 10-byte nop      c3, call *slot, c3, id24        90
 * tail before jcc  eb 09, 9-byte nop    eb 09, call *slot, 3-byte nop   jncc 09
 * over a red zone  eb 09, 9-byte nop    eb 09, 64 24 80, call *slot     48 8d: lea -128(rsp)
 * event            eb NN, ..., call     unchanged                       66 90
 *
 * The flags are dead at a function's edge, so a compare is a nop with room for four bytes, and
 * costs less than a jump. `luge cc gcc` emits the two compares, with zeros, from the start: also
 * for an exit that jumps to a return thunk.
 *
 * Clang 14 puts a conditional tail call's sled before the jcc. Testing the same condition keeps it
 * silent, and the red zone whole, when the function goes on. */
#include "patcher/arch.h"

#include <string.h>

enum { SLED_SIZE = 11, CUSTOM_SIZE = 17, TYPED_SIZE = 22, CALL_SIZE = 6, ID_SIZE = 3 };
enum {
    JMP8 = 0xeb,
    JMP32 = 0xe9,
    RET = 0xc3,
    NOP = 0x90,
    CALL32 = 0xe8,
    JCC8 = 0x70,
    JCC32 = 0x80
};
enum { WIDE = 0x48, COMPARE = 0x3d };

static const uint8_t idle_entry[SLED_SIZE] = {JMP8, 9, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0};
static const uint8_t idle_compares[SLED_SIZE] = {WIDE, COMPARE, 0, 0, 0, 0, COMPARE, 0, 0, 0, 0};
static const uint8_t idle_exit[SLED_SIZE] = {RET, 0x2e, 0x66, 0x0f, 0x1f, 0x84, 0, 0, 2, 0, 0};

/* For processors that decode long nops slowly, as with -mtune=silvermont, clang writes two. */
static const uint8_t split_entry[SLED_SIZE] = {JMP8, 9, 0x0f, 0x1f, 0x80, 0, 2, 0, 0, 0x66, NOP};
static const uint8_t split_exit[SLED_SIZE] = {RET, 0x0f, 0x1f, 0x80, 0, 2, 0, 0, 0x0f, 0x1f, 0};

static size_t size(enum sled_kind kind)
{
    return kind == SLED_CUSTOM_EVENT  ? CUSTOM_SIZE
           : kind == SLED_TYPED_EVENT ? TYPED_SIZE
                                      : SLED_SIZE;
}

/* One byte for each argument, a pop or a nop, follows the call. */
static size_t event_call_end(enum sled_kind kind)
{
    return size(kind) - (kind == SLED_CUSTOM_EVENT ? 2 : 3);
}

static bool is(const uint8_t *code, const uint8_t idle[SLED_SIZE])
{
    return memcmp(code, idle, SLED_SIZE) == 0;
}

static const char *check(const struct sled_site *site)
{
    const uint8_t *code = site->code;
    if (site->address % 2)
        return "it is not aligned";
    if (code[0] == 0xcc)
        return "a breakpoint is set on it";
    if (sled_is_event(site->kind)) {
        bool right = code[0] == JMP8 && code[1] == size(site->kind) - 2 &&
                     code[event_call_end(site->kind) - 5] == CALL32;
        return right ? NULL : "its bytes are not an event sled's";
    }
    bool right = is(code, idle_compares) ||
                 (site->kind == SLED_EXIT ? is(code, idle_exit) || is(code, split_exit)
                                          : is(code, idle_entry) || is(code, split_entry));
    return right ? NULL : "its bytes are not an idle sled's";
}

static bool is_tail(const struct sled_site *site)
{
    return site->kind == SLED_TAIL;
}

/* The condition code of the jump after the sled, or -1. */
static int condition(const struct sled_site *site)
{
    const uint8_t *next = site->code + SLED_SIZE;
    if (site->kind != SLED_TAIL || site->available < SLED_SIZE + 2)
        return -1;
    if ((next[0] & 0xf0) == JCC8)
        return next[0] & 0x0f;
    return next[0] == 0x0f && (next[1] & 0xf0) == JCC32 ? next[1] & 0x0f : -1;
}

static bool is_conditional(const struct sled_site *site)
{
    return condition(site) >= 0;
}

/* A tail call's target may be in a table on the stack. GCC's sleds never stand in such a place. */
static bool has_live_red_zone(const struct sled_site *site)
{
    if (site->code[0] != JMP8 || site->available <= SLED_SIZE)
        return false;
    uint8_t next = site->code[SLED_SIZE];
    return site->kind == SLED_TAIL ? next != JMP8 && next != JMP32 && !is_conditional(site)
                                   : site->in_loop;
}

/* A loop cannot hold a prologue: a push, or a subtraction from rsp. */
static bool starts_with_prologue(const uint8_t *code)
{
    return (code[code[0] == 0x41] & 0xf8) == 0x50 ||
           (code[0] == WIDE && (code[1] | 2) == 0x83 && code[2] == 0xec);
}

static bool may_be_in_loop(const struct sled_site *site, size_t size, uint64_t low)
{
    const uint8_t *code = site->code;
    uint64_t address = site->address, high = address;
    if (code[0] != JMP8 || size < SLED_SIZE + 2 || site->available < SLED_SIZE + 3 ||
        starts_with_prologue(code + SLED_SIZE))
        return false;
    for (size_t end = SLED_SIZE + 2; end <= size; end++) {
        const uint8_t *next = code + end;
        int32_t far = 0;
        bool is_near = (next[-2] & 0xf0) == JCC8 || next[-2] == JMP8;
        bool is_far_branch = next[-6] == 0x0f && (next[-5] & 0xf0) == JCC32;
        bool is_far = is_far_branch || next[-5] == JMP32;
        if (is_far)
            memcpy(&far, next - sizeof far, sizeof far);
        /* A part that was split off the function may jump back too. */
        if (is_far_branch && end + (uint64_t)far >= size)
            return true;
        if ((is_near && address + end + (uint64_t)(int8_t)next[-1] - low <= high - low) ||
            (is_far && address + end + (uint64_t)far - low <= high - low))
            return true;
    }
    return false;
}

static void put_call(const struct sled_site *site, uint8_t *sled, size_t at, uint64_t slot)
{
    uint32_t distance = (uint32_t)(slot - (site->address + at + CALL_SIZE));
    sled[at] = 0xff;
    sled[at + 1] = 0x15;
    memcpy(sled + at + 2, &distance, sizeof distance);
}

static void encode(const struct sled_site *site, uint32_t id, uint64_t slot,
                   struct sled_patch *patch)
{
    static const uint8_t nop3[] = {0x0f, 0x1f, 0x00};
    static const uint8_t step_down[] = {WIDE, 0x8d, 0x64, 0x24, 0x80};
    uint8_t *sled = patch->off;
    patch->size = (uint8_t)size(site->kind);
    patch->head_size = 2;
    if (site->kind == SLED_EXIT && site->code[0] == RET) {
        sled[0] = sled[1 + CALL_SIZE] = RET;
        put_call(site, sled, 1, slot);
        memcpy(sled + 2 + CALL_SIZE, &id, ID_SIZE);
        patch->on_head = (uint32_t)(NOP | sled[1] << 8);
        return;
    }
    sled[0] = JMP8;
    sled[1] = patch->size - 2;
    if (sled_is_event(site->kind)) {
        memcpy(sled + 2, site->code + 2, patch->size - 2U);
        patch->on_head = 0x66 | NOP << 8;
    } else if (is_conditional(site)) {
        put_call(site, sled, 2, slot);
        memcpy(sled + 2 + CALL_SIZE, nop3, sizeof nop3);
        patch->on_head = (uint32_t)(JCC8 | (condition(site) ^ 1) | (SLED_SIZE - 2) << 8);
    } else if (has_live_red_zone(site)) {
        memcpy(sled + 2, step_down + 2, sizeof step_down - 2);
        put_call(site, sled, sizeof step_down, slot);
        patch->on_head = (uint32_t)(step_down[0] | step_down[1] << 8);
    } else {
        put_call(site, sled, 0, slot);
        patch->on_head = (uint32_t)(sled[0] | sled[1] << 8);
        memcpy(sled, idle_compares, 2);
        sled[CALL_SIZE] = COMPARE;
        memcpy(sled + CALL_SIZE + 1, &id, sizeof id);
    }
}

const struct sled_arch sled_arch_x86_64 = {
    "x86-64",       INT32_MAX,         size,           check,  is_tail,
    is_conditional, has_live_red_zone, may_be_in_loop, encode, idle_exit,
};
