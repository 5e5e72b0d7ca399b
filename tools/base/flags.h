/* Command lines, from tables that also give the help. A flag takes one dash or two, and its value
 * after `=` or as the next word, which covers llvm-xray's spellings. */
#ifndef TOOLS_BASE_FLAGS_H
#define TOOLS_BASE_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct words {
    const char **items;
    size_t count;
};

struct flag {
    const char *names; /* Separated by spaces: "output o". NULL ends a table. */
    const char *value; /* For the help: "FILE", or the choices as "text|csv". NULL for a switch. */
    /* Stores the value. Returns NULL, or what it expected. */
    const char *(*parse)(const struct flag *flag, const char *text);
    void *target;
    const char *help; /* NULL hides the flag. */
};

/* Parsers, and the type of their target. */
const char *flag_switch(const struct flag *flag, const char *text);     /* bool; takes =false */
const char *flag_switch_off(const struct flag *flag, const char *text); /* The opposite. */
const char *flag_text(const struct flag *flag, const char *text);       /* const char * */
const char *flag_words(const struct flag *flag, const char *text);    /* struct words; repeatable */
const char *flag_count(const struct flag *flag, const char *text);    /* uint64_t */
const char *flag_positive(const struct flag *flag, const char *text); /* uint64_t above 0 */
const char *flag_time(const struct flag *flag, const char *text);     /* uint64_t nanoseconds */
const char *flag_choice(const struct flag *flag, const char *text); /* int: an index into `value` */

struct usage {
    const char *synopsis; /* "luge report [LOG...] [OPTIONS]" */
    const char *summary;
    const char *example; /* Lines, each indented by two spaces and ended. */
};

/* `tables` ends with NULL; the first flag of a name wins. Words that are no flags go to `operands`.
 * Ends the process on --help or a mistake. */
void flags_parse(int argc, char **argv, const struct usage *usage, const struct flag *const *tables,
                 struct words *operands);

/* The same for a command that runs another. That one starts after `--` or at the first word that is
 * no flag, and keeps its own flags. Returns its words, which end with NULL; there may be none. */
char **flags_parse_to_command(int argc, char **argv, const struct usage *usage,
                              const struct flag *const *tables);

void words_add(struct words *words, const char *word);

#endif
