#include "fdr/format/write.h"
#include "fdr/read/log.h"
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
        records[i] = fdr_function(i + 1, FDR_ENTER, 1);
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

enum verdict { SOUND, CUT, DAMAGED };

/* What the reader makes of the file as it is now. */
static enum verdict verdict_on(int fd)
{
    static uint8_t bytes[2 * sizeof records];
    struct fdr_log log;
    bool damaged = fdr_open(&log, dup(fd)) || log.fault_count;
    for (size_t i = 0; i < log.run_count; i++) {
        const struct fdr_run *run = &log.runs[i];
        damaged |= pread(fd, bytes, run->size, (off_t)run->offset) != run->size ||
                   !fdr_run_is_intact(run, bytes);
    }
    enum verdict verdict = damaged ? DAMAGED : log.is_cut_short ? CUT : SOUND;
    fdr_close(&log);
    return verdict;
}

static const struct written_log *finish(void)
{
    ck_assert_int_eq(fdr_write_finish(&writer, &(struct fdr_summary_block){.lost_calls = 15}), 0);
    ck_assert_int_eq(verdict_on(writer.fd), SOUND);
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
        fdr_write_records(&writer, records + written[serial], count * sizeof *records);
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

static off_t write_small_log(void)
{
    for (uint32_t serial = 2; serial < 6; serial++) {
        switch_to(serial / 2);
        fdr_write_records(&writer, records, serial * sizeof *records);
    }
    fdr_write_block(&writer, TEST_BLOCK, "a\x0f", 2);
    finish();
    return lseek(writer.fd, 0, SEEK_END);
}

START_TEST(every_flipped_bit_is_noticed)
{
    off_t size = write_small_log();
    uint8_t *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, writer.fd, 0);
    for (off_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        if (verdict_on(writer.fd) == SOUND)
            ck_abort_msg("bit %d of byte %d", (int)(bit % 8), (int)(bit / 8));
        bytes[bit / 8] ^= 1 << bit % 8;
    }
}

START_TEST(a_log_cut_anywhere_is_not_damaged)
{
    for (off_t size = write_small_log(); size-- > (off_t)sizeof(struct fdr_header);)
        if (ftruncate(writer.fd, size) || verdict_on(writer.fd) != CUT)
            ck_abort_msg("%d bytes", (int)size);
}

START_TEST(a_log_in_the_making_is_never_damaged)
{
    uint64_t seed = (uint64_t)_i;
    fdr_write_flush(&writer);
    switch_to(1);
    for (int step = 0; step < 40; step++) {
        size_t size = next_random(&seed) % (RECORDS / 32) * sizeof *records;
        if (next_random(&seed) % 3 == 0)
            switch_to(1 + next_random(&seed) % 2);
        fdr_write_records(&writer, records, size);
        if (next_random(&seed) % 30 == 0)
            fdr_write_flush(&writer);
        ck_assert_int_eq(verdict_on(writer.fd), CUT);
    }
    finish();
}

START_TEST(records_may_change_once_they_are_handed_over)
{
    switch_to(1);
    fdr_write_records(&writer, records, 1000 * sizeof *records);
    records[500] = records[0];
    ck_assert_uint_eq(finish()->threads[1].words[500], fdr_function(501, FDR_ENTER, 1).id_and_kind);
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
    tcase_add_test(tests, every_flipped_bit_is_noticed);
    tcase_add_test(tests, a_log_cut_anywhere_is_not_damaged);
    tcase_add_loop_test(tests, a_log_in_the_making_is_never_damaged, 0, 10);
    tcase_add_test(tests, records_may_change_once_they_are_handed_over);
    tcase_add_test(tests, the_kernels_error_is_returned);
}
