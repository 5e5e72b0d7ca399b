/* Answers a process's question about one of its files, on the board. */
#ifndef TOOLS_RECORDER_ASKED_FILE_H
#define TOOLS_RECORDER_ASKED_FILE_H

#include "tools/names/elf_file.h"
#include "tools/recorder/recorder.h"

#include <sys/stat.h>

struct asked_file {
    struct elf_file file;
    struct stat status;
    const char *path;
    pid_t asker;
    const void *head; /* What stands before the struct plan_question. */
};

/* Context: as for an isolated_work. */
typedef void file_work(const struct recorder *recorder, const struct asked_file *asked,
                       struct text *answer);

/* `asker` is 0 if its pid is not known. Context: any thread. */
int64_t asked_file_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker,
                          size_t head_size, file_work *work);

#endif
