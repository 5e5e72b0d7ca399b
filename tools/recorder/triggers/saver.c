#include "tools/recorder/triggers/saver.h"

#include "fdr/base/futex.h"
#include "fdr/pool/blocks.h"
#include "fdr/pool/clock.h"
#include "fdr/protocol/slow_calls.h"
#include "tools/base/array.h"
#include "tools/recorder/triggers/usual.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of earlier runs' files, this many times `trigger-files` stay. */
enum { EARLIER_RUNS = 3 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_number;
static bool knows_last_number;

/* By place in the pool's table. */
static struct saved_call {
    struct fdr_trigger_block call; /* The last that was tried. */
    uint64_t number;               /* Of its file, or of an earlier call's; 0 if there is none. */
} saved[TRIGGER_FILES_MAX];

static bool name_file(char path[PATH_MAX], const struct recorder *recorder, uint64_t number)
{
    char infix[32];
    snprintf(infix, sizeof infix, "slow-%" PRIu64, number);
    return output_name_with(path, recorder->store.path, infix);
}

static void remove_file(const struct recorder *recorder, uint64_t number)
{
    char path[PATH_MAX];
    if (number && name_file(path, recorder, number))
        unlink(path);
}

static int highest_first(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* Notes the highest number in the folder, and removes the oldest files. */
static void follow_earlier_runs(const struct recorder *recorder)
{
    char pattern[PATH_MAX], path[PATH_MAX];
    if (!name_file(pattern, recorder, 0))
        return;
    char *base = basename(pattern);
    size_t prefix = (size_t)(strrchr(base, '.') - base) - strlen("0"), count = 0;
    uint64_t *numbers = NULL;
    snprintf(path, sizeof path, "%.*s", (int)(base - pattern), pattern);
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        uint64_t number =
            strncmp(entry->d_name, base, prefix) ? 0 : strtoull(entry->d_name + prefix, NULL, 10);
        if (number && number < INT64_MAX && name_file(path, recorder, number) &&
            !strcmp(basename(path), entry->d_name))
            ARRAY_ADD(numbers, count) = number;
    }
    if (folder)
        closedir(folder);
    if (!count)
        return;
    qsort(numbers, count, sizeof *numbers, highest_first);
    last_number = *numbers;
    for (size_t i = EARLIER_RUNS * options_trigger_files(&recorder->options); i < count; i++)
        remove_file(recorder, numbers[i]);
    free(numbers);
}

static void note_failure(struct recorder *recorder, const char *path, int error)
{
    char text[PATH_MAX + 256];
    recorder->pool.header->outcome.failed_slow_files++;
    recorder->pool.header->outcome.slow_file_error = error;
    snprintf(text, sizeof text, "cannot save slow calls beside %s: %s", path,
             output_trouble(error));
    pool_add_text_block(&recorder->pool, FDR_BLOCK_WARNING, NULL, 0, text);
}

static void save(struct recorder *recorder, struct saved_call *place, const struct slow_call *slow)
{
    const struct fdr_trigger_block *call = &slow->call;
    struct bytes usual = usual_block(&recorder->pool, call);
    struct save_request request = {.since = call->start_ticks,
                                   .until = call->end_ticks,
                                   .end_ticks = call->end_ticks,
                                   .spares_disk = true,
                                   .slow = slow,
                                   .usual = usual.start,
                                   .usual_size = usual.size};
    char path[PATH_MAX];
    struct output_draft draft;
    pool_check_clock(&recorder->pool);
    if (!knows_last_number)
        follow_earlier_runs(recorder);
    knows_last_number = true;
    int error =
        name_file(path, recorder, last_number + 1) ? output_draft(&draft, path) : -ENAMETOOLONG;
    if (!error)
        error = output_publish(
            &draft, pool_save(&recorder->pool, draft.fd, request, &(struct log_totals){0}), false);
    if (error) {
        note_failure(recorder, recorder->store.path, error);
        return;
    }
    /* This call has taken the place of a quicker one. */
    remove_file(recorder, place->number);
    recorder->pool.header->outcome.slow_files += !place->number;
    place->number = ++last_number;
}

static uint32_t save_queued(struct recorder *recorder)
{
    pthread_mutex_lock(&lock);
    uint32_t queued = recorder->pool.header->slow_calls.queued;
    for (uint32_t i = 0; i < options_trigger_files(&recorder->options); i++) {
        struct slow_call slow;
        if (slow_call_at(&recorder->pool, i, &slow) &&
            memcmp(&slow.call, &saved[i].call, sizeof slow.call) != 0) {
            saved[i].call = slow.call;
            save(recorder, &saved[i], &slow);
        }
    }
    slow_calls_handled(&recorder->pool, queued);
    pthread_mutex_unlock(&lock);
    return queued;
}

static void *serve(void *pointer)
{
    struct recorder *recorder = pointer;
    /* The time limit is for a process that was killed just before it woke us. */
    for (;;)
        futex_wait(&recorder->pool.header->slow_calls.queued, save_queued(recorder),
                   10 * NS_PER_SECOND);
    return NULL;
}

void saver_start(struct recorder *recorder)
{
    pthread_detach(recorder_thread(serve, recorder));
}

void saver_catch_up(struct recorder *recorder)
{
    save_queued(recorder);
}
