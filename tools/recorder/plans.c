#include "tools/recorder/plans.h"

#include "fdr/pool/blocks.h"
#include "fdr/protocol/plan_question.h"
#include "tools/names/elf_file.h"
#include "tools/plan/answer.h"
#include "tools/recorder/isolate.h"

#include <errno.h>
#include <gelf.h>
#include <glob.h>
#include <stdio.h>

static const void *notes_in_file(const Elf64_Phdr *segment, const void *elf)
{
    Elf_Data *data =
        elf_getdata_rawchunk((Elf *)elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data ? data->d_buf : NULL;
}

struct request {
    struct plan_question question;
    pid_t asker;
};

struct found {
    struct elf_file file;
    struct stat status;
};

/* Closes a file that is another one. Only who has the file knows its identity, so nobody learns
 * the code of a file that only the recorder may read. */
static bool is_the_one(struct elf_file file, const struct plan_question *question,
                       struct found *found)
{
    size_t count = 0;
    const Elf64_Phdr *segments = file.elf ? elf64_getphdr(file.elf) : NULL;
    found->file = file;
    if (segments && !elf_getphdrnum(file.elf, &count) && !fstat(file.fd, &found->status) &&
        plan_identity(segments, count, notes_in_file, file.elf) == question->identity) {
        struct file_id id = file_id_of(&found->status);
        if (!question->file.inode || !memcmp(&id, &question->file, sizeof id))
            return true;
    }
    elf_file_close(&found->file);
    return false;
}

/* For a library that an upgrade has replaced. Only root may follow these links. */
static bool find_among_mappings(const struct request *request, struct found *found)
{
    char pattern[48];
    glob_t links;
    bool is_found = false;
    snprintf(pattern, sizeof pattern, "/proc/%d/map_files/*", request->asker);
    if (glob(pattern, GLOB_NOSORT, NULL, &links))
        return false;
    for (size_t i = 0; !is_found && i < links.gl_pathc; i++)
        is_found = is_the_one(elf_file_open("%s", links.gl_pathv[i]), &request->question, found);
    globfree(&links);
    return is_found;
}

static bool find_file(const struct request *request, struct found *found)
{
    const struct plan_question *question = &request->question;
    return is_the_one(elf_file_open("/proc/%d/root%s", request->asker, question->path), question,
                      found) ||
           is_the_one(elf_file_open("/proc/%d/exe", request->asker), question, found) ||
           is_the_one(elf_file_open("%s", question->path), question, found) ||
           find_among_mappings(request, found);
}

/* A file that is not found has no answer, as it may be found through another process. */
static void make_reply(const void *pointer, struct text *answer)
{
    const struct request *request = pointer;
    struct found found;
    struct text plan = {0};
    if (!find_file(request, &found))
        return;
    const char *failure =
        plan_answer(found.file.elf, &found.status, request->question.path, request->asker, &plan);
    text_add(answer, &(struct plan_reply){!failure}, sizeof(struct plan_reply));
    text_add(answer, failure ? failure : plan.start, failure ? strlen(failure) + 1 : plan.size);
    text_free(&plan);
    elf_file_close(&found.file);
}

int64_t plans_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker)
{
    struct block_view block = pool_block_at(&recorder->pool, question_offset);
    struct request request = {.asker = asker};
    struct plan_question *question = &request.question;
    if (!block.payload || block.size >= sizeof *question)
        return -EINVAL;
    memcpy(question, block.payload, block.size);
    /* The asker's pid comes from the pool, so it may lead only to a file that can be checked. */
    if (!asker || !question->file.inode)
        request.asker = (pid_t)question->pid;
    struct bytes on_board = {(const char *)question, plan_question_size_on_board(question)};
    return isolate_answer(recorder, on_board, make_reply, &request);
}
