#include "tools/recorder/asked_file.h"

#include "fdr/pool/blocks.h"
#include "fdr/protocol/plan_question.h"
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
    const void *head;
    file_work *work;
    const struct recorder *recorder;
};

/* Closes a file that is another one. Only who has the file knows its identity, so nobody learns
 * the code of a file that only the recorder may read. */
static bool is_the_one(struct elf_file file, const struct plan_question *question,
                       struct asked_file *found)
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
static bool find_among_mappings(const struct request *request, struct asked_file *found)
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

static bool find_file(const struct request *request, struct asked_file *found)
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
    struct asked_file found = {
        .path = request->question.path, .asker = request->asker, .head = request->head};
    if (!find_file(request, &found))
        return;
    request->work(request->recorder, &found, answer);
    elf_file_close(&found.file);
}

int64_t asked_file_answer(struct recorder *recorder, uint64_t question_offset, pid_t asker,
                          size_t head_size, file_work *work)
{
    struct block_view block = pool_block_at(&recorder->pool, question_offset);
    _Alignas(uint64_t) char whole[FILE_QUESTION_HEAD_MAX + sizeof(struct plan_question)] = "";
    struct request request = {.asker = asker, .head = whole, .work = work, .recorder = recorder};
    struct plan_question *question = &request.question;
    if (!block.payload || block.size >= head_size + sizeof *question)
        return -EINVAL;
    memcpy(whole, block.payload, block.size);
    memcpy(question, whole + head_size, sizeof *question);
    /* The asker's pid comes from the pool, so it may lead only to a file that can be checked. */
    if (!asker || !question->file.inode)
        request.asker = (pid_t)question->pid;
    struct bytes on_board = {whole, head_size + plan_question_size_on_board(question)};
    return isolate_answer(recorder, on_board, make_reply, &request);
}
