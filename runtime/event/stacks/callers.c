#include "runtime/event/stacks/callers.h"

#include "runtime/event/arch/arch.h"
#include "runtime/os/memory.h"

enum { OWN_FRAMES_MAX = 32 };

/* The bits above may hold a signature. */
#define CODE_BITS ((1ULL << 48) - 1)

static bool is_readable(uintptr_t address)
{
    return compare_safely((const uint32_t *)(address & -sizeof(uint32_t)), 0) != WORD_UNREADABLE;
}

static bool read_word(struct callers *walk, uintptr_t address, uintptr_t *word)
{
    if (address % sizeof *word ||
        (address / SMALLEST_PAGE != walk->readable_page && !is_readable(address)))
        return false;
    walk->readable_page = address / SMALLEST_PAGE;
    *word = *(const uintptr_t *)address;
    return true;
}

static bool is_known(const struct callers *walk, uint64_t number)
{
    return number < REGISTER_COUNT && walk->known >> number & 1;
}

static void set_register(struct callers *walk, unsigned number, uintptr_t value)
{
    walk->registers[number] = value;
    walk->known |= 1U << number;
}

static enum callers_end end_at(uintptr_t code, enum rules_result rules)
{
    if (compare_safely((const uint32_t *)code, arch_signal_return_word) == WORD_EQUAL)
        return CALLERS_SIGNAL;
    return rules == RULES_IN_STUB || !is_readable(code) ? CALLERS_BARE_END : CALLERS_UNKNOWN;
}

/* False if a saved register cannot be read. */
static bool restore_registers(struct callers *walk, const struct rules *rules, uintptr_t frame)
{
    const struct callers callee = *walk;
    for (const struct rule *rule = rules->columns; rule < rules->columns + rules->count; rule++) {
        uintptr_t word;
        if (rule->column >= REGISTER_COUNT || rule->kind == DW_CFA_same_value)
            continue;
        if (rule->kind == DW_CFA_offset_extended_sf) {
            if (!read_word(walk, frame + rule->offset, &word))
                return false;
            set_register(walk, rule->column, word);
        } else if (rule->kind == DW_CFA_register && is_known(&callee, (uint64_t)rule->offset)) {
            set_register(walk, rule->column, callee.registers[rule->offset]);
        } else {
            walk->known &= ~(1U << rule->column);
        }
    }
    return true;
}

/* `lowest` is the least address that the next frame can have. */
static enum callers_end step(struct callers *walk, uintptr_t lowest)
{
    struct frame_rules found;
    const struct rule *base = &found.rules.frame;
    enum rules_result result = frame_rules_at(walk->code - 1, &walk->checked_table, &found);
    if (result != RULES_FOUND || base->kind != DW_CFA_def_cfa_sf || !is_known(walk, base->column) ||
        found.return_column >= REGISTER_COUNT)
        return end_at(walk->code, result);
    const struct rule *way_back = rules_find(&found.rules, (uint8_t)found.return_column);
    if (way_back && way_back->kind == DW_CFA_undefined)
        return CALLERS_DECLARED_END;
    uintptr_t frame = walk->registers[base->column] + base->offset;
    if (frame < lowest || !restore_registers(walk, &found.rules, frame))
        return CALLERS_BARE_END;
    if (!is_known(walk, found.return_column))
        return CALLERS_UNKNOWN;
    set_register(walk, __builtin_dwarf_sp_column(), walk->frame = frame);
    walk->function = found.function;
    walk->code = walk->registers[found.return_column] & CODE_BITS;
    return CALLERS_GO_ON;
}

/* A detour's stub has no rules here. But at a sled its function has saved nothing yet, or has put
 * all back, and the return address is where the call left it. */
static bool leave_stub(struct callers *walk, uintptr_t frame)
{
    uintptr_t code;
    if (arch_link_number && walk->frame == frame && is_known(walk, arch_link_number))
        code = walk->registers[arch_link_number];
    else if (arch_link_number || walk->frame + sizeof code != frame ||
             !read_word(walk, walk->frame, &code))
        return false;
    set_register(walk, __builtin_dwarf_sp_column(), walk->frame = frame);
    walk->code = code & CODE_BITS;
    return true;
}

/* Starts from its caller's registers, and passes Luge's own frames, which lie on two stacks. */
__attribute__((noinline)) void callers_start(struct callers *walk, uintptr_t frame)
{
    *walk = (struct callers){.code = (uintptr_t)__builtin_return_address(0) & CODE_BITS};
    set_register(walk, __builtin_dwarf_sp_column(), (uintptr_t)__builtin_dwarf_cfa());
    set_register(walk, arch_frame_pointer_number, *(const uintptr_t *)__builtin_frame_address(0));
    for (int left = OWN_FRAMES_MAX; walk->frame != frame; left--) {
        if (!left || (step(walk, 0) != CALLERS_GO_ON && !leave_stub(walk, frame))) {
            walk->frame = frame;
            walk->end = CALLERS_UNKNOWN;
        }
    }
    /* On AArch64 a sled's frame has the address of its function's. */
    struct callers next = *walk;
    enum callers_end end = walk->end ? CALLERS_BARE_END : step(&next, frame);
    if (end == CALLERS_GO_ON && next.frame == frame)
        *walk = next;
    else if (end == CALLERS_UNKNOWN)
        leave_stub(walk, frame);
}

bool callers_next(struct callers *walk)
{
    if (!walk->end)
        walk->end = step(walk, walk->frame + 1);
    return !walk->end;
}
