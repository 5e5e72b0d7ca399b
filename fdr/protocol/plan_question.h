/* The blocks of QUESTION_PLAN. They never reach a log. */
#ifndef FDR_PROTOCOL_PLAN_QUESTION_H
#define FDR_PROTOCOL_PLAN_QUESTION_H

#include "fdr/base/hash.h"

#include <elf.h>

/* `luge record` lists each FILE of `patch=FILE[:GLOB]` here, with colons between. So a process can
 * tell whether to join the recording. */
#define PATCH_FILES_VARIABLE "LUGE_POOL_FILES"

/* The path of the file follows, without a zero. */
struct plan_question {
    uint64_t identity;
};

/* What detours_open() takes follows; or why there is none, with a zero. */
struct plan_reply {
    uint64_t has_plan;
};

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
