#include "runtime/sites/detours/file_question.h"

#include "fdr/pool/blocks.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "runtime/event/sink.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

const char *file_loaded_path(const struct module *file)
{
    const char *started = (const char *)getauxval(AT_EXECFN);
    return *file->loaded_name ? file->loaded_name : started ? started : "";
}

const char *file_real_path(struct module *file)
{
    if (!file->real_path && !*file->loaded_name)
        file->real_path = realpath("/proc/self/exe", NULL);
    if (!file->real_path)
        file->real_path = realpath(file_loaded_path(file), NULL);
    return file->real_path ? file->real_path : file->path;
}

static const void *notes_in_memory(const Elf64_Phdr *segment, const void *base)
{
    return (const void *)((uintptr_t)base + segment->p_vaddr);
}

static int64_t ask(struct pool *pool, enum question_kind kind, struct iovec question)
{
    uint64_t offset = pool_add_block(pool, POOL_BLOCK_UNWRITTEN, 0, &question, 1);
    return offset ? question_ask(pool, kind, offset) : -ENOSPC;
}

/* What the pool says only picks the message. */
const char *file_question_ask(struct module *file, enum question_kind kind, struct iovec head,
                              struct iovec *reply)
{
    struct sink *sink = process.sink;
    const struct live_code *code = &file->code;
    if (!pool_has_recorder(&sink->pool))
        return "that takes the recorder; put this version's `luge` on PATH, and allow the program "
               "to run it";
    if (!sink->board.bytes)
        return "no descriptor was left for the recorder's plans; raise `ulimit -n`";
    /* In another pid namespace, our pid leads the recorder to a stranger's files. That does no harm
     * if it can check the file. */
    bool gives_pid = file->file_id.inode || sink->pid_space == SPACE_HOME;
    struct plan_question question = {
        plan_identity(code->segments, code->segment_count, notes_in_memory, (void *)code->base),
        file->file_id, gives_pid ? (uint64_t)sink->pid : 0, ""};
    snprintf(question.path, sizeof question.path, "%s", file_real_path(file));
    char whole[FILE_QUESTION_HEAD_MAX + sizeof question];
    memcpy(head.iov_len ? mempcpy(whole, head.iov_base, head.iov_len) : whole, &question,
           sizeof question);
    size_t size = head.iov_len + plan_question_size_on_board(&question);
    if ((*reply = board_find(&sink->board, whole, size)).iov_base)
        return NULL;
    int64_t answer =
        ask(&sink->pool, kind, (struct iovec){whole, head.iov_len + plan_question_size(&question)});
    if ((*reply = board_find(&sink->board, whole, size)).iov_base)
        return NULL;
    return answer == -ENOENT   ? "its file was replaced, or the recorder may not read it"
           : answer == -EPIPE  ? "the planner crashed on it, or ran out of memory or time"
           : answer == -ENOSPC ? "the recording has no room for its plan; free some disk space or "
                                 "memory, or raise `ulimit -f`"
                               : "the recorder gave no plan";
}
