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

/* `lowest` is the least address that the next frame can have. */
static enum callers_end step(struct callers *walk, uintptr_t lowest)
{
    struct frame_rules rules;
    enum rules_result result = frame_rules_at(walk->code - 1, &walk->checked_table, &rules);
    if (result != RULES_FOUND || !is_known(walk, rules.base_register) ||
        rules.return_register >= REGISTER_COUNT)
        return end_at(walk->code, result);
    if (rules.registers[rules.return_register].kind == RULE_UNDEFINED)
        return CALLERS_DECLARED_END;
    uintptr_t frame = walk->registers[rules.base_register] + rules.offset, word;
    if (frame < lowest)
        return CALLERS_BARE_END;
    const struct callers callee = *walk;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        struct register_rule rule = rules.registers[number];
        if (rule.kind == RULE_SAVED && !read_word(walk, frame + rule.value, &word))
            return CALLERS_BARE_END;
        if (rule.kind == RULE_SAVED)
            set_register(walk, number, word);
        else if (rule.kind == RULE_MOVED && is_known(&callee, (uint64_t)rule.value))
            set_register(walk, number, callee.registers[rule.value]);
        else if (rule.kind != RULE_SAME)
            walk->known &= ~(1U << number);
    }
    if (!is_known(walk, rules.return_register))
        return CALLERS_UNKNOWN;
    set_register(walk, __builtin_dwarf_sp_column(), walk->frame = frame);
    walk->function = rules.function;
    walk->code = walk->registers[rules.return_register] & CODE_BITS;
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
