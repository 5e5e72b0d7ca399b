#include "tools/recorder/keeper.h"

#include "fdr/pool/chunks.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/files/link.h"
#include "fdr/pool/members.h"
#include "fdr/pool/recorder.h"
#include "tools/recorder/sweep.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

#define ROUND_NS (250 * NS_PER_MS)
#define SEARCH_NS NS_PER_SECOND

enum { SPARE_BLOCK_ROOM = 64 << 10 };

/* As logrotate does. Whoever renamed the link expects the calls so far to be in that file. */
static void fill_renamed_link(struct recorder *recorder, int fd, struct save_request request)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(name, path, sizeof path - 1);
    path[MAX(size, 0)] = '\0';
    struct output_draft draft;
    if (output_still_named(fd, path) && link_stands_at(path) && !output_draft(&draft, path))
        output_publish(
            &draft, pool_save(&recorder->pool, draft.fd, request, &(struct log_totals){0}), true);
}

void keeper_follow_output(struct recorder *recorder, struct save_request request)
{
    struct store *store = &recorder->store;
    struct stat file;
    if (!store->has_ring_file || fstat(store->output_fd, &file))
        return;
    bool is_named = output_still_named(store->output_fd, store->path);
    if (is_named && file.st_size)
        return;
    int earlier = dup(store->output_fd);
    if (!store_link(store, &recorder->pool) && !is_named && file.st_nlink)
        fill_renamed_link(recorder, earlier, request);
    close(earlier);
}

/* Names take some of the room that was reserved for the ring. No thread should have to wait while
 * more is reserved. */
static void reserve_ahead(struct recorder *recorder)
{
    struct pool *pool = &recorder->pool;
    uint64_t unused =
        pool->shape.chunk_count - MIN(pool->header->chunks.used, pool->shape.chunk_count);
    uint64_t needed = pool->header->arena.end + unused * pool->shape.chunk_size + SPARE_BLOCK_ROOM;
    if (recorder->store.has_ring_file && needed > pool->limit)
        pool->grow(pool, needed);
}

static void sleep_until_needed(struct recorder *recorder)
{
    struct recorder_section *shared = &recorder->pool.header->recorder;
    shared->asleep = true;
    if (!recorder->keeper_stops && !shared->wants_search)
        futex_wait(&shared->asleep, true, ROUND_NS);
    shared->asleep = false;
}

static void *keep(void *pointer)
{
    struct recorder *recorder = pointer;
    struct pool *pool = &recorder->pool;
    struct recorder_section *shared = &pool->header->recorder;
    uint64_t searched = clock_ns(CLOCK_MONOTONIC), looked = searched;
    while (!recorder->keeper_stops) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if (pool_clock_needs_check(ticks_now()))
            pool_check_clock(pool);
        if (atomic_exchange(&shared->wants_search, false) || now - searched >= SEARCH_NS) {
            sweep_members(pool, recorder->store.inode, now);
            pool_search_for_dead(pool, SPACE_HOME);
            searched = now;
        }
        if (now - looked >= ROUND_NS / 2 && !pthread_mutex_trylock(&recorder->lock)) {
            if (!recorder->is_closed && !recorder->is_saved)
                keeper_follow_output(recorder, (struct save_request){0});
            pthread_mutex_unlock(&recorder->lock);
            looked = now;
        }
        reserve_ahead(recorder);
        if (recorder->drain_elsewhere ? recorder->drain_elsewhere()
                                      : recorder_drains(recorder) && drain_round(&recorder->drain))
            continue;
        shared->round++;
        futex_wake_all(&shared->round);
        sleep_until_needed(recorder);
    }
    return NULL;
}

void keeper_start(struct recorder *recorder)
{
    recorder->keeper = recorder_thread(keep, recorder);
}

void keeper_stop(struct recorder *recorder)
{
    recorder->keeper_stops = true;
    recorder->pool.header->recorder.asleep = false;
    futex_wake_all(&recorder->pool.header->recorder.asleep);
    pthread_join(recorder->keeper, NULL);
}
