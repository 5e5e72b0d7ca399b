#include "tools/code/results.h"

#include <sys/param.h>

/* The next call ends a way, so a result that is needed is read or moved soon. */
enum { INSTRUCTIONS_MAX = 64 };

static bool holds(const struct body *body, uint64_t address)
{
    return body->start <= address && address < body->end;
}

/* Returns the code from there on; none outside the function. */
static struct bytes read_at(const struct body *body, uint64_t address,
                            struct instruction *instruction)
{
    struct bytes code = holds(body, address) ? image_code(body->image, address) : (struct bytes){0};
    if (code.size)
        decoder_read(body->decoder, code, address, instruction);
    return code;
}

static bool read_next(const struct body *body, struct instruction *instruction)
{
    return read_at(body, MAX(body->start, instruction_end(instruction)), instruction).size;
}

bool body_next_call(const struct body *body, struct instruction *call)
{
    while (read_next(body, call))
        if (call->reference == REFERS_TO_CODE &&
            (call->step == STEP_CALL || !holds(body, call->target)))
            return true;
    return false;
}

enum result_fate result_follow(const struct body *body, uint64_t address,
                               struct result_register wanted)
{
    uint64_t queue[1 + 2 * INSTRUCTIONS_MAX] = {address};
    enum result_fate fate = RESULT_UNPROVEN;
    for (size_t next = 0, count = 1; next < count && next < INSTRUCTIONS_MAX; next++) {
        struct instruction instruction;
        struct bytes code = read_at(body, queue[next], &instruction);
        if (code.size && instruction.step == STEP_RETURN)
            fate = RESULT_RETURNED;
        if (!code.size || instruction.step == STEP_CALL || instruction.step > STEP_JUMP)
            continue;
        enum use use = decoder_use(body->decoder, code, wanted);
        if (use == USE_READ)
            return RESULT_READ;
        if (use == USE_NONE && instruction_goes_on(&instruction))
            queue[count++] = instruction_end(&instruction);
        if (use == USE_NONE && instruction.step != STEP_ON)
            queue[count++] = instruction.target;
    }
    return fate;
}

enum result_fate result_of_call(const struct body *body, const struct instruction *call,
                                struct result_register wanted)
{
    return call->step == STEP_CALL ? result_follow(body, instruction_end(call), wanted)
                                   : RESULT_RETURNED;
}

bool result_is_copied(const struct body *body, struct result_register wanted)
{
    for (struct instruction each = {0}; read_next(body, &each);) {
        bool reloads = each.traits & LOADS && each.traits & USES_MEMORY && each.base;
        if (each.result == wanted.number + 1 && (each.traits & COPIES || reloads) &&
            result_follow(body, instruction_end(&each), wanted) == RESULT_RETURNED)
            return true;
    }
    return false;
}
