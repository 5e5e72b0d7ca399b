/* GCC's assembly output, as lines and statements. */
#ifndef TOOLS_CC_GCC_ASSEMBLY_H
#define TOOLS_CC_GCC_ASSEMBLY_H

#include "patcher/sled_map.h"

#include <stdio.h>

/* What differs between the CPUs. Sets of mnemonics have a space before and after each member. */
struct dialect {
    const char *machine; /* How GCC's name for the target starts. */
    const char *comment;
    const char *no_relocation; /* The type of relocation that changes nothing. */
    const char *prefixes;
    const char *returns;
    const char *jumps;
    const char *branches;
    const char *foreign_exits; /* Leave the function in a way that no sled can record. */

    /* Whether code may grow between a function's first and last instruction. */
    bool may_grow;

    /* The landing pad for indirect calls that must precede the entry sled of a function with this
     * first instruction, or NULL. */
    const char *(*landing_pad)(const char *instruction);

    /* Writes a sled at the label .Lluge_sledNUMBER, and then the instruction that it goes with,
     * if any. */
    void (*write_sled)(FILE *out, size_t number, enum sled_kind kind, const char *instruction);
};

extern const struct dialect dialect_x86_64, dialect_aarch64;

enum line_kind { LINE_OTHER, LINE_LABEL, LINE_INSTRUCTION, LINE_INLINE_ASSEMBLY };

struct line {
    char *text; /* Without the newline. */
    enum line_kind kind;
    /* With -dp, the name of the pattern in GCC's machine description that wrote an instruction. */
    const char *pattern;
};

struct lines {
    struct line *list;
    size_t count;
};

/* Cuts `text` up in place. */
struct lines lines_split(char *text, const struct dialect *dialect);

/* A label that GCC's own jumps may go to. */
bool is_jump_label(const struct line *line);

enum flow { FLOW_ON, FLOW_RETURN, FLOW_JUMP, FLOW_BRANCH, FLOW_FOREIGN_EXIT };

struct statement {
    enum flow flow;
    const char *target; /* The last operand; not terminated. */
    size_t target_length;
    const char *next; /* The next statement on the line, or NULL. */
};

struct statement statement_read(const char *text, const struct dialect *dialect);

#endif
