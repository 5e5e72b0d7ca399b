/* The question for a plan, and its answer on the board. */
#ifndef FDR_PROTOCOL_PLAN_QUESTION_H
#define FDR_PROTOCOL_PLAN_QUESTION_H

#include "fdr/base/hash.h"

#include <elf.h>
#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>

/* `luge record` lists each FILE of `patch=FILE[:GLOB]` here, with colons between. So a process can
 * tell whether to join the recording. */
#define PATCH_FILES_VARIABLE "LUGE_POOL_FILES"

/* Anyone can make a file with another's headers and build id, but not with its inode. The owner
 * tells apart files that have had one inode in turn. */
struct file_id {
    uint64_t device, inode, owner;
};

static inline struct file_id file_id_of(const struct stat *file)
{
    return (struct file_id){file->st_dev, file->st_ino, file->st_uid};
}

struct plan_question {
    uint64_t identity;   /* See plan_identity(). */
    struct file_id file; /* Zeros if the process could not open it. */
    uint64_t pid;        /* The process's own; or 0. */
    char path[PATH_MAX];
};

/* Other questions about a file put a head of up to this size before that. */
enum { FILE_QUESTION_HEAD_MAX = 16 };

/* In the pool, it ends before the path's zero. */
static inline size_t plan_question_size(const struct plan_question *question)
{
    return offsetof(struct plan_question, path) + strlen(question->path);
}

/* Where the file is known, the pid and the path only say where to look, and all share one answer.
 */
static inline size_t plan_question_size_on_board(const struct plan_question *question)
{
    return question->file.inode ? offsetof(struct plan_question, pid)
                                : plan_question_size(question);
}

/* The answer to QUESTION_PLAN is what detours_open() takes, which never starts with a zero byte.
 * Or it is that byte, and why there is no plan, with another. */

/* Tells a loaded file from others by its program headers and notes. `contents` gives a note
 * segment's bytes, or NULL. */
static inline uint64_t plan_identity(const Elf64_Phdr *segments, size_t count,
                                     const void *(*contents)(const Elf64_Phdr *, const void *),
                                     const void *context)
{
    uint64_t sum = hash_bytes(0, segments, count * sizeof *segments);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        const void *notes =
            segment->p_type == PT_NOTE && segment->p_vaddr ? contents(segment, context) : NULL;
        if (notes)
            sum = hash_bytes(sum, notes, segment->p_filesz);
    }
    return sum;
}

#endif
