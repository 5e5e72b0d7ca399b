/* Pretend threads fill a pool with numbered calls; what is saved or drained must add up. */
#include "fdr/pool/blocks.h"
#include "fdr/pool/chunks.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/eviction.h"
#include "fdr/pool/files/recover.h"
#include "fdr/pool/log/drain.h"
#include "fdr/pool/members.h"
#include "runtime/event/step.h"
#include "tests/unit/suite.h"
#include "tests/unit/written_log.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OUTER_ID = FDR_ID_LIMIT - 1, THREADS = 8 };

/* Its calls have the ids 1, 2, 3..., inside one call of OUTER_ID that began before them. */
struct thread {
    struct pool_claim claim;
    struct pool_place place;
    struct track track;
    struct frame frames[4];
    uint32_t calls;
};

THREAD_LOCAL struct self self;
struct process process; /* Steps refer to it. */
static struct pool pool;
static struct thread threads[LOG_THREADS];
static _Atomic uint64_t ticks = 1;

static int create(uint64_t ring_size, uint32_t flags)
{
    int fd = pool_create_in_memory(&pool, pool_shape_for(ring_size, flags));
    ck_assert_int_ge(fd, 0);
    pool_start_clock(&pool);
    pool.image = members_add(&pool, getpid(), SPACE_HOME);
    return fd;
}

static void give_up_chunk(struct thread *thread, bool ends)
{
    if (!thread->place.chunk)
        return;
    thread->place.segment->final = thread->place.segment->progress;
    if (ends)
        pool_end_share(&pool, thread->claim.serial);
    pool_seal(&pool, thread->place.chunk, ends ? SEAL_ENDED : SEAL_FULL);
    thread->place.chunk = NULL;
    thread->claim.number++;
}

static bool take_chunk(struct thread *thread)
{
    thread->claim.serial = (uint32_t)(thread - threads);
    thread->claim.least_room = 256;
    thread->claim.may_share = !thread->claim.number;
    if (!pool_claim(&pool, &thread->claim, &thread->place))
        return false;
    uint64_t start = ticks;
    uint32_t records = sizeof(struct pool_segment) + 8;
    *thread->place.segment = (struct pool_segment){
        .progress = PROGRESS_DEPTH + records,
        .last_ticks = start,
        .limit = thread->place.room,
        .records = records,
        .sequence = thread->claim.number,
        .start_ticks = start,
        .depth = 1,
        .listed = 1,
        .thread = {.serial = thread->claim.serial},
    };
    thread->place.segment->open_ids[0] = OUTER_ID;
    pool_publish(&thread->place);
    return true;
}

static bool make_calls(uint32_t serial, uint32_t count)
{
    struct thread *thread = &threads[serial];
    while (count--) {
        struct pool_segment *segment = thread->place.segment;
        if (thread->place.chunk && progress_end(segment->progress) + 16 > segment->limit)
            give_up_chunk(thread, false);
        if (!thread->place.chunk && !take_chunk(thread))
            return false;
        thread->track.frames = thread->frames;
        struct step step = {.track = &thread->track, .segment = thread->place.segment};
        step_load(&step);
        step_set_clock(&step, ++ticks);
        step_push_call(&step, ++thread->calls, 1, NULL);
        step_set_clock(&step, ++ticks);
        step_write_exit(&step, thread->calls, FDR_EXIT);
        step_publish(&step);
    }
    return true;
}

static const struct written_log *save(struct save_request request)
{
    struct log_totals totals;
    int fd = memfd_create("log", 0);
    ck_assert_int_eq(pool_save(&pool, fd, request, &totals), 0);
    const struct written_log *log = read_written_log(fd);
    close(fd);
    return log;
}

struct span {
    uint32_t first, count;
};

/* Fails unless the thread's calls are whole and follow each other without a gap. */
static struct span calls_of(const struct written_log *log, uint32_t serial)
{
    const struct written_thread *thread = &log->threads[serial];
    const uint32_t *words = thread->words + thread->carried;
    size_t count = thread->count - thread->carried;
    ck_assert(count % 2 == 0 && (!thread->carried || thread->words[0] >> 4 == OUTER_ID));
    struct span span = {count ? words[0] >> 4 : 0, (uint32_t)count / 2};
    for (uint32_t i = 0; i < count; i++)
        if (words[i] != fdr_function(span.first + i / 2, i % 2, 0).id_and_kind)
            ck_abort_msg("record %u of thread %u is out of place", i, serial);
    return span;
}

START_TEST(a_ring_keeps_each_threads_newest_calls_and_counts_the_rest)
{
    uint64_t seed = (uint64_t)_i;
    create((128 << 10) << _i % 4, 0);
    for (int step = 0; step < 400; step++) {
        uint32_t serial = 1 + next_random(&seed) % (1 + next_random(&seed) % THREADS);
        ck_assert(make_calls(serial, next_random(&seed) % (serial < 3 ? 3000 : 100)));
    }
    const struct written_log *log = save((struct save_request){.is_still = _i % 3 == 0});
    uint64_t dropped = 0;
    for (uint32_t serial = 1; serial <= THREADS; serial++) {
        struct span span = calls_of(log, serial);
        uint32_t made = threads[serial].calls;
        ck_assert(!made || span.first + span.count - 1 == made);
        ck_assert_uint_ge(span.count, made < 200 ? made : 200);
        ck_assert_uint_le(log->threads[serial].buffers, 1);
        dropped += made - span.count;
    }
    ck_assert_uint_eq(log->summary.overwritten_calls, dropped);
}

START_TEST(a_window_carries_the_open_calls_into_it)
{
    uint64_t seed = (uint64_t)_i;
    uint32_t before = next_random(&seed) % 1000, inside = 1 + next_random(&seed) % 1000;
    create(1 << 20, 0);
    make_calls(1, before);
    struct save_request request = {.since = ticks + 1};
    make_calls(1, inside);
    request.until = ticks;
    make_calls(1, next_random(&seed) % 1000);
    const struct written_log *log = save(request);
    struct span span = calls_of(log, 1);
    ck_assert(span.first == before + 1 && span.count == inside && log->threads[1].carried == 1);
}

START_TEST(threads_that_end_early_share_chunks)
{
    create(16 << 10, 0);
    for (uint32_t serial = 1; serial < LOG_THREADS; serial++) {
        ck_assert(make_calls(serial, 1));
        give_up_chunk(&threads[serial], true);
    }
    const struct written_log *log = save((struct save_request){0});
    uint32_t kept = 0;
    for (uint32_t serial = 1; serial < LOG_THREADS; serial++)
        kept += calls_of(log, serial).count;
    ck_assert_uint_gt(kept, 8ULL * pool.shape.chunk_count);
    ck_assert_uint_eq(kept + log->summary.overwritten_calls, LOG_THREADS - 1);
}

START_TEST(a_live_chunk_is_never_taken_away)
{
    create(16 << 10, 0);
    uint32_t serial = 1;
    while (serial < LOG_THREADS && make_calls(serial, 1))
        serial++;
    ck_assert_uint_eq(serial - 1, pool.shape.chunk_count);
    give_up_chunk(&threads[1], false);
    ck_assert(make_calls(serial, 1));
}

START_TEST(a_thread_stopped_between_chunks_keeps_its_history)
{
    create(256 << 10, 0);
    make_calls(1, 100);
    give_up_chunk(&threads[1], false);
    if (_i) /* It has the next chunk, but has written nothing. */
        ck_assert(pool_claim(&pool, &threads[1].claim, &threads[1].place));
    make_calls(2, 100000);
    ck_assert_uint_eq(calls_of(save((struct save_request){0}), 1).count, 100);
}

START_TEST(threads_between_chunks_do_not_swell_their_shares)
{
    create(2 << 20, 0);
    for (uint32_t serial = 1; serial <= 2; serial++) {
        make_calls(serial, 60000);
        give_up_chunk(&threads[serial], false);
    }
    pool_watch(&pool, 3, ticks, true);
    make_calls(3, 40000);
    ck_assert_uint_eq(calls_of(save((struct save_request){0}), 3).count, 40000);
}

START_TEST(threads_that_end_without_a_chunk_give_up_their_shares)
{
    create(1 << 20, 0);
    for (uint32_t serial = 3; serial < LOG_THREADS; serial++) {
        make_calls(serial, 1);
        give_up_chunk(&threads[serial], false);
        pool_end_share(&pool, serial);
    }
    make_calls(1, 5000);
    make_calls(2, 500000);
    ck_assert_uint_eq(calls_of(save((struct save_request){0}), 1).count, 5000);
}

static bool evictor_falls_asleep;
static uint32_t calls_before_reuse;

bool __real_eviction_spares(struct pool *, const struct pool_chunk *, const struct pool_claim *);

/* Once, between the verdict on a chunk and its taking, thread 1 reuses it and seals it again. */
bool __wrap_eviction_spares(struct pool *same_pool, const struct pool_chunk *chunk,
                            const struct pool_claim *claim)
{
    bool spared = __real_eviction_spares(same_pool, chunk, claim);
    if (spared || !evictor_falls_asleep)
        return spared;
    evictor_falls_asleep = false;
    for (; threads[1].place.chunk != chunk; make_calls(1, 1))
        calls_before_reuse = threads[1].calls;
    while (threads[1].place.chunk == chunk)
        make_calls(1, 1);
    return false;
}

START_TEST(a_chunk_that_was_reused_after_its_verdict_is_not_evicted)
{
    create(256 << 10, 0);
    make_calls(1, 100000);
    evictor_falls_asleep = true;
    make_calls(2, 1);
    ck_assert(!evictor_falls_asleep);
    ck_assert_uint_le(calls_of(save((struct save_request){0}), 1).first, calls_before_reuse);
}

START_TEST(a_chunk_that_is_sealed_long_after_a_hold_began_is_held)
{
    create(1 << 20, 0);
    make_calls(1, 100);
    struct save_request request = {.until = ticks};
    pool_hold_newest(&pool, HOLD_FOR_SLOW_CALL, true);
    make_calls(2, 100000);
    make_calls(1, 100000);
    ck_assert_uint_eq(calls_of(save(request), 1).count, 100);
}

START_TEST(a_hold_outlasts_another_threads_flood)
{
    create(1 << 20, 0);
    pool_watch(&pool, 1, ticks, true);
    make_calls(1, 20000);
    make_calls(2, 500000);
    ck_assert_uint_eq(calls_of(save((struct save_request){0}), 1).count, 20000);
    pool_watch(&pool, 1, 0, false);
    make_calls(2, 500000);
    ck_assert_uint_lt(calls_of(save((struct save_request){0}), 1).count, 20000);
}

static _Atomic bool stopping;

static void *flood(void *serial)
{
    while (!stopping && threads[(uintptr_t)serial].calls < OUTER_ID - 1000)
        make_calls((uint32_t)(uintptr_t)serial, 100);
    return NULL;
}

START_TEST(saving_while_threads_wrap_the_ring_tears_nothing)
{
    pthread_t flooders[2];
    create(64 << 10, 0);
    for (uintptr_t i = 0; i < 2; i++)
        pthread_create(&flooders[i], NULL, flood, (void *)(i + 1));
    int seen = 0;
    /* The threads rest before their ids run out, so there is always a snapshot with calls. */
    while (seen < 200) {
        const struct written_log *log = save((struct save_request){0});
        seen += calls_of(log, 1).count + calls_of(log, 2).count > 0;
    }
    stopping = true;
    for (size_t i = 0; i < 2; i++)
        pthread_join(flooders[i], NULL);
}

START_TEST(draining_keeps_everything)
{
    static struct drain drain;
    uint64_t seed = (uint64_t)_i;
    create(0, POOL_DRAINED);
    pool.header->members.last_serial = THREADS;
    drain_start(&drain, &pool, memfd_create("log", 0));
    for (int step = 0; step < 200; step++) {
        ck_assert(make_calls(1 + next_random(&seed) % THREADS, next_random(&seed) % 3000));
        if (next_random(&seed) % 10 == 0)
            drain_round(&drain);
    }
    ck_assert_int_eq(drain_finish(&drain, 0, false), 0);
    const struct written_log *log = read_written_log(drain.fd);
    for (uint32_t serial = 1; serial <= THREADS; serial++)
        ck_assert_uint_eq(calls_of(log, serial).count, threads[serial].calls);
    ck_assert_uint_lt(pool.header->chunks.used, 50);
}

static int create_in_file(void)
{
    int fd = create(32 << 10, 0);
    ck_assert(pool_add_text_block(&pool, FDR_BLOCK_WARNING, "a", 1, "bc"));
    make_calls(1, 5000);
    make_calls(2, 10);
    return fd;
}

START_TEST(a_ring_is_recovered_from_its_file)
{
    int ring = create_in_file(), fd = memfd_create("log", 0);
    ck_assert_int_eq(fdr_recover(ring, fd), 0);
    const struct written_log *log = read_written_log(fd);
    ck_assert_uint_eq(calls_of(log, 1).count + log->summary.overwritten_calls, 5000);
    ck_assert_uint_eq(calls_of(log, 2).count, 10);
    ck_assert_uint_eq(log->summary.flags, FDR_SUMMARY_RECOVERED);
    ck_assert_mem_eq(log->blocks[1].payload, "abc", 3);
}

/* A dying program may have written anywhere. */
START_TEST(a_damaged_ring_is_recovered_or_refused)
{
    uint64_t seed = (uint64_t)_i;
    int ring = create_in_file(), fd = memfd_create("log", 0);
    char *start = (char *)pool.header;
    char *const places[] = {start + sizeof pool.header->magic, (char *)pool.header->table,
                            start + pool.header->table[_i % pool.shape.chunk_count].offset,
                            start + pool_newest_block(&pool)};
    for (int i = 0; i < 100; i++) {
        places[next_random(&seed) % 4][next_random(&seed) % 128] = (char)next_random(&seed);
        ck_assert(!ftruncate(fd, 0));
        int error = fdr_recover(ring, fd);
        ck_assert(error == 0 || error == -EBADMSG);
        ck_assert_int_lt(lseek(fd, 0, SEEK_END), 1 << 20);
    }
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_ring_keeps_each_threads_newest_calls_and_counts_the_rest, 0, 24);
    tcase_add_loop_test(tests, a_window_carries_the_open_calls_into_it, 0, 24);
    tcase_add_test(tests, threads_that_end_early_share_chunks);
    tcase_add_test(tests, a_live_chunk_is_never_taken_away);
    tcase_add_loop_test(tests, a_thread_stopped_between_chunks_keeps_its_history, 0, 2);
    tcase_add_test(tests, threads_between_chunks_do_not_swell_their_shares);
    tcase_add_test(tests, threads_that_end_without_a_chunk_give_up_their_shares);
    tcase_add_test(tests, a_chunk_that_was_reused_after_its_verdict_is_not_evicted);
    tcase_add_test(tests, a_chunk_that_is_sealed_long_after_a_hold_began_is_held);
    tcase_add_test(tests, a_hold_outlasts_another_threads_flood);
    tcase_add_test(tests, saving_while_threads_wrap_the_ring_tears_nothing);
    tcase_add_loop_test(tests, draining_keeps_everything, 0, 6);
    tcase_add_test(tests, a_ring_is_recovered_from_its_file);
    tcase_add_loop_test(tests, a_damaged_ring_is_recovered_or_refused, 0, 24);
}
