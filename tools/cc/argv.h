/* A command line under construction. */
#ifndef TOOLS_CC_ARGV_H
#define TOOLS_CC_ARGV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

struct argv {
    char **list; /* Ends with NULL. The words are not owned. */
    size_t count;
};

/* Appends a list that ends with NULL. */
void argv_add_list(struct argv *words, char *const *list);

#define ARGV_ADD(words, ...) \
    argv_add_list(words, (char *const *)(const char *const[]){__VA_ARGS__, NULL})

/* The last word that equals `word`, or NULL. */
char **argv_find(const struct argv *words, const char *word);

/* Replaces this process with the command, or exits as a shell does when that fails. */
_Noreturn void argv_exec(const struct argv *command);

/* Runs the command to its end, with these as its standard output and error. Returns its wait
 * status. */
int argv_run(const struct argv *command, int output, int errors);

/* A file without a name, which commands that we start can open as `*path`. */
FILE *scratch_file(char **path);

/* Closes a scratch file and returns all that was written to it. The caller frees it. */
char *scratch_text(FILE *file);

/* What follows `prefix` in `text`, or NULL if it starts otherwise. */
static inline const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Whether `word` is in `set`, a list with a space before and after each member. */
bool is_one_of(const char *word, const char *set);

#endif
