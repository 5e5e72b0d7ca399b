#include "tools/recorder/plans.h"

#include "fdr/pool/blocks.h"
#include "fdr/protocol/plan_question.h"
#include "tools/names/elf_file.h"
#include "tools/plan/answer.h"

#include <errno.h>
#include <gelf.h>
#include <limits.h>
#include <pthread.h>

static const void *notes_in_file(const Elf64_Phdr *segment, const void *elf)
{
    Elf_Data *data =
        elf_getdata_rawchunk((Elf *)elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_BYTE);
    return data ? data->d_buf : NULL;
}

/* Closes a file that is another one. Only who has the file knows its identity, so nobody learns
 * the code of a file that only the recorder may read. */
static bool is_the_one(struct elf_file *file, uint64_t identity)
{
    size_t count = 0;
    const Elf64_Phdr *segments = file->elf ? elf64_getphdr(file->elf) : NULL;
    if (segments && !elf_getphdrnum(file->elf, &count) &&
        plan_identity(segments, count, notes_in_file, file->elf) == identity)
        return true;
    elf_file_close(file);
    return false;
}

static bool find_file(struct elf_file *file, const char *path, pid_t asker, uint64_t identity)
{
    *file = elf_file_open("/proc/%d/root%s", asker, path);
    if (is_the_one(file, identity))
        return true;
    *file = elf_file_open("%s", path);
    if (is_the_one(file, identity))
        return true;
    *file = elf_file_open("/proc/%d/exe", asker);
    return is_the_one(file, identity);
}

static uint64_t add_reply(struct pool *pool, uint64_t key, const char *path, pid_t asker,
                          uint64_t identity)
{
    struct elf_file file;
    struct text plan = {0};
    const char *failure = "its file was replaced, or the recorder may not read it";
    if (find_file(&file, path, asker, identity)) {
        failure = plan_answer(file.elf, path, asker, &plan);
        elf_file_close(&file);
    } else {
        key = 0; /* It may be found through another process. */
    }
    struct plan_reply reply = {!failure};
    const struct iovec parts[] = {
        {&reply, sizeof reply},
        {failure ? (void *)failure : plan.start, failure ? strlen(failure) + 1 : plan.size},
    };
    uint64_t offset = pool_add_block(pool, POOL_BLOCK_UNWRITTEN, key, parts, 2);
    text_free(&plan);
    return offset;
}

int64_t plans_answer(struct pool *pool, uint64_t question_offset, pid_t asker)
{
    /* Each file is planned once, though every process of a tree asks. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct block_view block = pool_block_at(pool, question_offset);
    struct plan_question question;
    char path[PATH_MAX] = "";
    if (block.size <= sizeof question || block.size - sizeof question >= sizeof path)
        return -EINVAL;
    memcpy(&question, block.payload, sizeof question);
    memcpy(path, block.payload + sizeof question, block.size - sizeof question);
    uint64_t key = hash_bytes(question.identity, path, strlen(path)) | 1;
    pthread_mutex_lock(&lock);
    uint64_t offset = pool_find_block(pool, key).offset;
    if (!offset)
        offset = add_reply(pool, key, path, asker, question.identity);
    pthread_mutex_unlock(&lock);
    return offset ? (int64_t)offset : -ENOSPC;
}
