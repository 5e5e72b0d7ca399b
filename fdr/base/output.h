/* The files that logs go to: private, never through a link, and never over a running process's.
 * A writer holds flock() on its file. Async-signal-safe; errors are -errno. */
#ifndef FDR_BASE_OUTPUT_H
#define FDR_BASE_OUTPUT_H

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Creates the file and locks it, keeping an earlier one as PATH.old. Returns a descriptor, or
 * -EBUSY if a running process writes it. A device such as /dev/null is opened as it is. */
int output_create(const char *path);

/* Frees the name, keeping an earlier file as PATH.old; -EBUSY if a running process writes it. */
int output_set_aside(const char *path);

/* Flags that follow no link and never wait. */
#define OPEN_PLAINLY (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

bool output_still_named(int fd, const char *path);

/* flock() that does not wait. On a file system without locks it succeeds. */
bool output_lock(int fd, int kind);

/* "a/b.xray" gives "a/.b.xray.ring", where its recording keeps the ring. False if too long. */
bool output_ring_name(char ring[PATH_MAX], const char *path);

/* Whether running processes record into that ring. */
bool output_has_users(const char *path);

/* A file that takes its name only when it is whole. */
struct output_draft {
    int fd;
    const char *path;
    char name[PATH_MAX]; /* Empty for a device. */
};

int output_draft(struct output_draft *draft, const char *path);

/* Publishes the draft if `error` is 0, and otherwise removes it. An earlier file is kept as
 * PATH.old unless it is the caller's `own`. Returns the first error. */
int output_publish(struct output_draft *draft, int error, bool own);

/* "a/b.xray" and "7" give "a/b.7.xray". False if that is too long. */
bool output_name_with(char name[PATH_MAX], const char *path, const char *infix);

/* The path from the root, since a program may change its folder. False if that is too long. */
bool output_absolute(char absolute[PATH_MAX], const char *path);

bool output_in_use(int fd);

/* The size past which the kernel sends SIGXFSZ. */
uint64_t output_size_limit(void);

/* How much may still go to this file's disk, leaving a reserve for everything else. */
uint64_t output_room(int fd);

/* The reason for an error of these functions or of writing, with the mend. */
const char *output_trouble(int error);

#endif
