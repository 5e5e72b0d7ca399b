/* Starts a program beside this one, which neither wait() nor SIGCHLD ever shows. Context: with
 * signals blocked, on a large stack. */
#ifndef RUNTIME_OS_SPAWN_H
#define RUNTIME_OS_SPAWN_H

/* `fd` stays open in it. Returns 0 or -errno; a failed exec shows only in that `fd` is closed. */
int spawn_unseen(const char *path, char *const argv[], char *const environment[], int fd);

#endif
