#include "fdr/format/write.h"
#include "tests/unit/suite.h"
#include "tests/unit/written_log.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RECORDS = 1 << 17, PAYLOAD_MAX = 3 * WRITER_STAGE_SIZE };
enum { TEST_BLOCK = FDR_BLOCK_TYPE('T', 'E', 'S', 'T') };

static struct fdr_writer writer;
static struct fdr_function records[RECORDS];

static void start_on(int fd)
{
    for (uint32_t i = 0; i < RECORDS; i++)
        records[i] = fdr_function(i, FDR_ENTER, 1);
    fdr_write_start(&writer, fd, (struct fdr_clock){.ticks_per_second = NS_PER_SECOND});
}

static void start(void)
{
    start_on(memfd_create("log", 0));
}

static void switch_to(uint32_t serial)
{
    fdr_write_thread(&writer, &(struct fdr_thread){.serial = serial}, 1, 0);
}

static const struct written_log *finish(void)
{
    ck_assert_int_eq(fdr_write_finish(&writer, &(struct fdr_summary_block){.lost_calls = 15}), 0);
    const struct written_log *log = read_written_log(writer.fd);
    ck_assert_uint_eq(log->summary.lost_calls, 15);
    return log;
}

static void check_first_records(const struct written_thread *thread, size_t count)
{
    ck_assert_uint_eq(thread->count, count);
    size_t same = 0;
    while (same < count && thread->words[same] == records[same].id_and_kind)
        same++;
    ck_assert_uint_eq(same, count);
}

START_TEST(an_empty_log_has_the_buffer_that_llvm_xray_needs)
{
    ck_assert_uint_eq(finish()->threads[0].buffers, 1);
}

START_TEST(one_thread_stays_in_one_buffer_across_flushes)
{
    for (size_t i = 0; i < 100; i++) {
        switch_to(1);
        fdr_write_records(&writer, records + 1000 * i, 1000 * sizeof *records);
        fdr_write_flush(&writer);
    }
    const struct written_thread *thread = &finish()->threads[1];
    ck_assert_uint_eq(thread->buffers, 1);
    check_first_records(thread, 100000);
}

START_TEST(any_bytes_come_back_from_a_block)
{
    static uint8_t payload[PAYLOAD_MAX];
    uint64_t seed = (uint64_t)_i, rarity = 1 + (next_random(&seed) >> (44 + _i));
    size_t size = _i ? next_random(&seed) % PAYLOAD_MAX : 0;
    for (size_t i = 0; i < size; i++)
        payload[i] = next_random(&seed) % rarity ? 'x' : 0x0d + next_random(&seed) % 4;
    fdr_write_block(&writer, TEST_BLOCK, payload, size);
    const struct written_block *block = &finish()->blocks[1];
    ck_assert_uint_eq(block->size, size);
    ck_assert(block->type == TEST_BLOCK && !memcmp(block->payload, payload, size));
}

START_TEST(any_mix_of_writes_keeps_each_threads_order)
{
    uint64_t seed = (uint64_t)_i;
    size_t written[4] = {0};
    for (int step = 0; step < 2000; step++) {
        uint32_t serial = 1 + next_random(&seed) % (1 + _i % 3);
        size_t count = next_random(&seed) % 120;
        switch_to(serial);
        (next_random(&seed) % 4 ? fdr_write_records : fdr_write_copy)(
            &writer, records + written[serial], count * sizeof *records);
        written[serial] += count;
        if (next_random(&seed) % 500 == 0)
            fdr_write_flush(&writer);
        if (next_random(&seed) % 100 == 0)
            fdr_write_block(&writer, TEST_BLOCK, "\x0f", 1);
    }
    const struct written_log *log = finish();
    for (size_t serial = 1; serial < 4; serial++)
        check_first_records(&log->threads[serial], written[serial]);
}

START_TEST(a_failed_write_can_be_taken_back)
{
    switch_to(1);
    fdr_write_records(&writer, records, 100 * sizeof *records);
    fdr_write_flush(&writer);
    struct write_position good = writer.written;
    writer.size_limit = 20000;
    for (size_t at = 100; !writer.error; at += 1000) {
        fdr_write_records(&writer, records + at, 1000 * sizeof *records);
        fdr_write_flush(&writer);
    }
    ck_assert_int_eq(writer.error, -EFBIG);
    ck_assert_int_le(lseek(writer.fd, 0, SEEK_END), 20000);
    fdr_write_roll_back(&writer, good);
    check_first_records(&finish()->threads[1], 100);
}

START_TEST(the_kernels_error_is_returned)
{
    start_on(open("/dev/full", O_WRONLY));
    ck_assert_int_eq(fdr_write_finish(&writer, &(struct fdr_summary_block){0}), -ENOSPC);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, an_empty_log_has_the_buffer_that_llvm_xray_needs);
    tcase_add_test(tests, one_thread_stays_in_one_buffer_across_flushes);
    tcase_add_loop_test(tests, any_bytes_come_back_from_a_block, 0, 20);
    tcase_add_loop_test(tests, any_mix_of_writes_keeps_each_threads_order, 0, 12);
    tcase_add_test(tests, a_failed_write_can_be_taken_back);
    tcase_add_test(tests, the_kernels_error_is_returned);
}
