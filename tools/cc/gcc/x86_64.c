#include "tools/cc/argv.h"
#include "tools/cc/gcc/assembly.h"

static const char *landing_pad(const char *instruction)
{
    return after(instruction, "\tendbr64") ? "\tendbr64" : NULL;
}

/* As bytes, which mean the same in AT&T and Intel syntax. The sled for a ret is clang's, and starts
 * with it. The others are two compares, which cost less than the jump that clang's start with. */
static void write_sled(FILE *out, size_t number, enum sled_kind kind, const char *instruction)
{
    bool is_ret = kind == SLED_EXIT && !after(instruction, "\tjmp");
    fprintf(out, "\t.p2align 1\n.Lluge_sled%zu:\n\t.byte\t%s\n", number,
            is_ret ? "0xc3,0x2e,0x66,0x0f,0x1f,0x84,0,0,2,0,0" : "0x48,0x3d,0,0,0,0,0x3d,0,0,0,0");
    if (instruction && !is_ret)
        fprintf(out, "%s\n", instruction);
}

const struct dialect dialect_x86_64 = {
    .machine = "x86_64-",
    .comment = "#",
    .no_relocation = "R_X86_64_NONE",
    .prefixes = " rep repz repe notrack bnd cs ds ",
    .returns = " ret retq ",
    .jumps = " jmp jmpq ",
    .branches = " ja jae jb jbe jc je jg jge jl jle jna jnae jnb jnbe jnc jne jng jnge jnl jnle jno"
                " jnp jns jnz jo jp jpe jpo js jz jecxz jrcxz loop loope loopne ",
    .foreign_exits = " iret iretq uiret lret lretq retf sysret sysretq ljmp ",
    .may_grow = true, /* The assembler widens jumps as needed. */
    .landing_pad = landing_pad,
    .write_sled = write_sled,
};
