/* A visit to a process runs in a process of its own, whose end lets go of every thread. Each says
 * what has gone wrong. */
#ifndef TOOLS_ATTACH_VISIT_H
#define TOOLS_ATTACH_VISIT_H

#include "tools/recorder/recorder.h"

/* One attach, in one process and in those that it has forked since. */
struct stay {
    uint64_t token, token_address;
};

enum visit_result { VISIT_DONE, VISIT_FAILED, VISIT_FOUND_NONE };

struct sighted_program {
    bool has_sleds;
    char path[PATH_MAX];
};

/* Changes nothing. It makes the plans that `patch` and the program are likely to need. */
enum visit_result visit_to_check(pid_t pid, const option_globs *patch,
                                 struct sighted_program *program);

/* By base names alone; libluge has the last word. */
bool patch_may_name(const option_globs *patch, const char *path);

/* Sets `token_address` as soon as the process may have something to undo. */
enum visit_result visit_to_join(pid_t pid, const struct recorder *recorder, struct stay *stay);

enum visit_result visit_to_leave(pid_t pid, const struct stay *stay);

bool stay_includes(const struct stay *stay, pid_t pid);

#endif
