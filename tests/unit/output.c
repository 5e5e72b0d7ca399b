#include "fdr/base/output.h"
#include "tests/unit/suite.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/luge-output-XXXXXX";

static void enter_folder(void)
{
    ck_assert(mkdtemp(folder) && !chdir(folder));
    umask(0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Files here hold one letter. */
static int with_letter(int fd, char letter)
{
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(write(fd, &letter, 1), 1);
    return fd;
}

static char letter_in(const char *path)
{
    char letter = 0;
    int fd = open(path, O_RDONLY);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(read(fd, &letter, 1), 1);
    close(fd);
    return letter;
}

static size_t file_count(void)
{
    glob_t found = {0};
    glob("*", 0, NULL, &found);
    glob(".[!.]*", GLOB_APPEND, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static mode_t mode_of(const char *path)
{
    struct stat file;
    ck_assert(!lstat(path, &file));
    return file.st_mode;
}

static int publish(const char *path, char letter, int error, bool own)
{
    struct output_draft draft;
    ck_assert_int_eq(output_draft(&draft, path), 0);
    with_letter(draft.fd, letter);
    return output_publish(&draft, error, own);
}

START_TEST(a_log_is_private_and_keeps_the_one_before)
{
    close(with_letter(output_create("log"), 'a'));
    ck_assert_uint_eq(mode_of("log"), S_IFREG | 0600);
    ck_assert_int_eq(publish("log", 'b', 0, false), 0);
    ck_assert_uint_eq(mode_of("log"), S_IFREG | 0600);
    ck_assert_int_eq(letter_in("log.old"), 'a');
    close(with_letter(output_create("log"), 'c'));
    ck_assert(letter_in("log") == 'c' && letter_in("log.old") == 'b' && file_count() == 2);
}

START_TEST(an_empty_log_does_not_displace_the_old_one)
{
    close(with_letter(output_create("log"), 'a'));
    close(output_create("log"));
    close(output_create("log"));
    ck_assert_int_eq(letter_in("log.old"), 'a');
}

START_TEST(a_log_that_is_being_written_is_left_alone)
{
    int writer = with_letter(output_create("log"), 'a'), reader = open("log", O_RDONLY);
    ck_assert(output_in_use(reader));
    ck_assert_int_eq(output_create("log"), -EBUSY);
    ck_assert_int_eq(publish("log", 'b', 0, false), -EBUSY);
    ck_assert(letter_in("log") == 'a' && file_count() == 1);
    ck_assert_int_eq(publish("log", 'c', 0, true), 0);
    ck_assert(letter_in("log") == 'c' && file_count() == 1);
    close(writer);
    ck_assert(!output_in_use(reader));
}

START_TEST(writers_that_are_killed_leave_one_draft_at_most)
{
    struct output_draft running, killed;
    ck_assert_int_eq(output_draft(&running, "log"), 0);
    with_letter(running.fd, 'a');
    for (int restart = 0; restart < 5; restart++) {
        ck_assert_int_eq(output_draft(&killed, "log"), 0);
        close(with_letter(killed.fd, 'b'));
    }
    ck_assert_int_eq(file_count(), 2);
    ck_assert_int_eq(publish("log", 'c', 0, true), 0);
    ck_assert_int_eq(output_publish(&running, 0, true), 0);
    ck_assert(letter_in("log") == 'a' && file_count() == 1);
}

START_TEST(a_failed_draft_leaves_nothing)
{
    close(with_letter(output_create("log"), 'a'));
    ck_assert_int_eq(publish("log", 'b', -ENOSPC, false), -ENOSPC);
    ck_assert(letter_in("log") == 'a' && file_count() == 1);
}

START_TEST(links_are_not_followed)
{
    close(with_letter(output_create("precious"), 'p'));
    ck_assert(!symlink("precious", "first") && !symlink("precious", "second") &&
              !symlink("absent", "dangling") && !link("precious", "hard"));
    close(with_letter(output_create("first"), 'a'));
    close(with_letter(output_create("dangling"), 'a'));
    close(with_letter(output_create("hard"), 'a'));
    ck_assert_int_eq(publish("second", 'b', 0, false), 0);
    ck_assert(letter_in("precious") == 'p' && access("absent", F_OK));
}

START_TEST(what_is_no_file_is_refused_and_stays)
{
    ck_assert(!mkdir("folder", 0700) && !mkfifo("pipe", 0600));
    ck_assert_int_eq(output_create("folder"), -EISDIR);
    ck_assert_int_eq(output_create("pipe"), -ESPIPE);
    ck_assert_int_eq(output_create("missing/log"), -ENOENT);
    ck_assert_int_eq(publish("pipe", 'a', 0, false), -ESPIPE);
    ck_assert(S_ISDIR(mode_of("folder")) && S_ISFIFO(mode_of("pipe")) && file_count() == 2);
}

START_TEST(names_take_an_infix_before_their_ending)
{
    static const char *const cases[][2] = {{"a/b.xray", "a/b.7.xray"},
                                           {"a.d/b", "a.d/b.7.xray"},
                                           {"a.b.log", "a.b.7.log"},
                                           {".hidden", ".hidden.7.xray"}};
    char name[PATH_MAX], longest[PATH_MAX] = "";
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ck_assert(output_name_with(name, cases[i][0], "7"));
        ck_assert_str_eq(name, cases[i][1]);
    }
    ck_assert(!output_name_with(name, memset(longest, 'x', PATH_MAX - 1), "7"));
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_test(tests, a_log_is_private_and_keeps_the_one_before);
    tcase_add_test(tests, an_empty_log_does_not_displace_the_old_one);
    tcase_add_test(tests, a_log_that_is_being_written_is_left_alone);
    tcase_add_test(tests, writers_that_are_killed_leave_one_draft_at_most);
    tcase_add_test(tests, a_failed_draft_leaves_nothing);
    tcase_add_test(tests, links_are_not_followed);
    tcase_add_test(tests, what_is_no_file_is_refused_and_stays);
    tcase_add_test(tests, names_take_an_infix_before_their_ending);
}
