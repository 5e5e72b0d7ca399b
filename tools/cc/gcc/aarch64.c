#include "tools/cc/argv.h"
#include "tools/cc/gcc/assembly.h"

/* Signing the return address counts as a landing pad, but the entry sled has to come first. Each
 * of these instructions has a hint number and a name. */
static const char *landing_pad(const char *instruction)
{
    static const char hint[] = "\thint\t34", named[] = "\tbti\tc";
    if (after(instruction, named))
        return named;
    bool signs = after(instruction, "\thint\t25") || after(instruction, "\thint\t27") ||
                 after(instruction, "\tpaciasp") || after(instruction, "\tpacibsp");
    return signs || after(instruction, hint) ? hint : NULL;
}

static void write_sled(FILE *out, size_t number, enum sled_kind kind, const char *instruction)
{
    (void)kind;
    fprintf(out, ".Lluge_sled%zu:\n\tb\t.+32\n\tnop;nop;nop;nop;nop;nop;nop\n", number);
    if (instruction)
        fprintf(out, "%s\n", instruction);
}

const struct dialect dialect_aarch64 = {
    .machine = "aarch64-",
    .comment = "//",
    .no_relocation = "R_AARCH64_NONE",
    .prefixes = " ",
    .returns = " ret retaa retab ",
    .jumps = " b br braa brab braaz brabz ",
    .branches = " beq bne bcs bhs bcc blo bmi bpl bvs bvc bhi bls bge blt bgt ble bal cbz cbnz tbz"
                " tbnz ",
    .foreign_exits = " eret eretaa eretab ",
    .may_grow = false, /* GCC has chosen short branches and byte-sized jump tables already. */
    .landing_pad = landing_pad,
    .write_sled = write_sled,
};
