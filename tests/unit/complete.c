/* Completes names blocks that describe this very program. */
#include "tools/names/complete.h"
#include "fdr/format/blocks.h"
#include "tests/unit/suite.h"
#include "tools/names/block.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY = 77, NO_FUNCTION = 1 };

struct payload {
    char bytes[512];
    size_t size;
};

static void add(struct payload *payload, const void *bytes, size_t size)
{
    memcpy(payload->bytes + payload->size, bytes, size);
    payload->size += size;
}

/* Three functions: add() and add_tests(), which lack names, and between them one that has one. */
static struct payload stripped(const char *path)
{
    struct sled_map own;
    Dl_info loaded;
    ck_assert_ptr_null(sled_map_read_file(&own, "/proc/self/exe"));
    ck_assert(dladdr((void *)add, &loaded));
    uintptr_t base = (uintptr_t)loaded.dli_fbase;
    uint64_t addresses[] = {(uintptr_t)add - base, NO_FUNCTION, (uintptr_t)add_tests - base};
    struct fdr_names_block head = {KEY, 3, own.build_id_size, (uint32_t)strlen(path)};
    struct payload payload = {0};
    add(&payload, &head, sizeof head);
    add(&payload, own.build_id, own.build_id_size);
    add(&payload, path, head.path_size);
    add(&payload, addresses, sizeof addresses);
    add(&payload, "\0kept\0", sizeof "\0kept\0");
    sled_map_free(&own);
    return payload;
}

static void assert_completes(const char *path, pid_t pid)
{
    static const char names[] = "add\0kept\0add_tests";
    struct payload payload = stripped(path);
    size_t size = 0, before_names = payload.size - sizeof "\0kept\0";
    char *completed = names_block_completed(payload.bytes, payload.size, pid, &size);
    ck_assert_ptr_nonnull(completed);
    ck_assert_uint_eq(size, before_names + sizeof names);
    ck_assert_mem_eq(completed, payload.bytes, before_names);
    ck_assert_mem_eq(completed + before_names, names, sizeof names);
    ck_assert_ptr_null(names_block_completed(completed, size, pid, &size));
    free(completed);
}

static void assert_gives_nothing(struct payload payload)
{
    ck_assert_ptr_null(names_block_completed(payload.bytes, payload.size, 0, &(size_t){0}));
}

START_TEST(names_come_from_the_path)
{
    assert_completes("/proc/self/exe", 0);
}

START_TEST(names_come_from_the_process_when_the_path_is_gone)
{
    assert_gives_nothing(stripped("/gone (deleted)"));
    assert_completes("/gone (deleted)", getpid());
}

START_TEST(another_build_gives_no_names)
{
    struct payload payload = stripped("/proc/self/exe");
    payload.bytes[sizeof(struct fdr_names_block)] ^= 1;
    assert_gives_nothing(payload);
}

START_TEST(only_regular_files_are_opened)
{
    char folder[] = "/tmp/luge-XXXXXX";
    ck_assert(mkdtemp(folder) && !chdir(folder) && !mkfifo("fifo", 0600));
    assert_gives_nothing(stripped("fifo"));
    assert_gives_nothing(stripped("."));
    ck_assert(!unlink("fifo") && !rmdir(folder));
}

START_TEST(a_payload_of_the_wrong_size_is_refused)
{
    struct payload payload = stripped("/proc/self/exe");
    size_t right = payload.size;
    for (payload.size = 0; payload.size < right + 8; payload.size++)
        if (payload.size != right)
            assert_gives_nothing(payload);
}

START_TEST(a_damaged_payload_gives_nothing_or_a_whole_one)
{
    uint64_t random = (uint64_t)_i;
    for (int round = 0; round < 50; round++) {
        struct payload payload = stripped("/proc/self/exe");
        payload.bytes[next_random(&random) % payload.size] = (char)next_random(&random);
        size_t size;
        char *completed = names_block_completed(payload.bytes, payload.size, 0, &size);
        struct sled_map map = {0};
        ck_assert(!completed ||
                  names_block_read((struct bytes){completed, size}, &map, &(struct bytes){0}));
        ck_assert(!completed || !memcmp(completed, payload.bytes, sizeof(struct fdr_names_block)));
        free(map.functions);
        free(completed);
    }
}

void add_tests(TCase *tests)
{
    unsetenv("DEBUGINFOD_URLS");
    tcase_add_test(tests, names_come_from_the_path);
    tcase_add_test(tests, names_come_from_the_process_when_the_path_is_gone);
    tcase_add_test(tests, another_build_gives_no_names);
    tcase_add_test(tests, only_regular_files_are_opened);
    tcase_add_test(tests, a_payload_of_the_wrong_size_is_refused);
    tcase_add_loop_test(tests, a_damaged_payload_gives_nothing_or_a_whole_one, 0, 4);
}
