/* What a traced process gets when it asks how to patch a file. */
#ifndef TOOLS_PLAN_ANSWER_H
#define TOOLS_PLAN_ANSWER_H

#include "tools/base/text.h"

#include <libelf.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Fills an empty `answer` as detours_open() wants it, for the file at `path` in process `pid`.
 * Returns NULL, or why the file cannot be patched. */
const char *plan_answer(Elf *elf, const struct stat *file, const char *path, pid_t pid,
                        struct text *answer);

#endif
