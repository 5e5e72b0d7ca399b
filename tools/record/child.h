/* Runs the recorded command as if nothing stood between it and the caller of `luge`. */
#ifndef TOOLS_RECORD_CHILD_H
#define TOOLS_RECORD_CHILD_H

#include <stdbool.h>

/* Ends the process as a shell would if there is no such command. Returns its path. */
char *child_check(const char *command);

/* Blocks the signals that are meant for the command. Comes before any thread, file or pool. */
void child_prepare(void);

/* `streams` take the place of its standard input, output and error; -1 keeps ours. May be NULL. */
void child_start(char **command, const int *streams);

/* Passes signals on until it ends. Returns its wait status. */
int child_wait(void);

/* Waits for the traced processes that it left behind, or for another signal. */
void child_wait_for_daemons(bool (*has_traced_processes)(void));

/* Exits with that status, or dies of that signal. */
_Noreturn void child_imitate(int status);

#endif
