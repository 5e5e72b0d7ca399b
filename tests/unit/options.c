#include "fdr/protocol/options.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const struct {
    bool (*parse)(const char *, uint64_t *);
    const char *text;
    int64_t value; /* -1 if it is refused. */
} amounts[] = {
    {parse_time, "0", 0},
    {parse_time, "7ns", 7},
    {parse_time, "1.5us", 1500},
    {parse_time, "2µs", 2000},
    {parse_time, " 5 ms\r\n", 5000000},
    {parse_time, ".25s", 250000000},
    {parse_time, "2min", 120000000000},
    {parse_time, "5", -1},
    {parse_time, "-1ms", -1},
    {parse_time, "1.2.3s", -1},
    {parse_time, "ms", -1},
    {parse_time, "1ms 2ms", -1},
    {parse_time, "9999999999999h", -1},
    {parse_size, "4096", 4096},
    {parse_size, "64m", 64 << 20},
    {parse_size, "1.5 GiB", 3LL << 29},
    {parse_size, "", -1},
    {parse_size, "1e6", -1},
    {parse_size, "18446744073709551617", -1},
};

START_TEST(amounts_have_units)
{
    uint64_t value;
    int64_t found = amounts[_i].parse(amounts[_i].text, &value) ? (int64_t)value : -1;
    ck_assert_int_eq(found, amounts[_i].value);
}

START_TEST(every_option_is_read)
{
    struct options options = {0};
    ck_assert(options_parse(&options, "output=a output='b c'\r\n\tring=1M only=x only=\"y'z\" off "
                                      "skip=s min_duration=2us budget=2.5% control=no "
                                      "trigger=operator>>1ms trigger-files=3"));
    ck_assert_str_eq(options.output, "b c");
    ck_assert_uint_eq(options.ring, 1 << 20);
    ck_assert_uint_eq(options.only.count, 2);
    ck_assert_str_eq(options.only.items[1], "y'z");
    ck_assert_str_eq(options.skip.items[0], "s");
    ck_assert(options.off && !options.control);
    ck_assert_uint_eq(options.min_duration_ns, 2000);
    ck_assert_uint_eq(options.budget_ppm, 25000);
    ck_assert_str_eq(options.triggers.globs.items[0], "operator>");
    ck_assert_uint_eq(options.triggers.ns[0], 1000000);
    ck_assert_uint_eq(options.trigger_files, 3);
    options_free(&options);
}

static const struct {
    const char *text, *cause, *mend;
} mistakes[] = {
    {"rnig=1M", "rnig", " ring "},
    {"ring=1K", "ring=1K", "8K"},
    {"ring", "ring", "64M"},
    {"off=perhaps", "perhaps", "1 or 0"},
    {"budget=0", "budget=0", "above 0"},
    {"trigger=work", "trigger=work", "GLOB>TIME"},
    {"trigger=>1ms", "trigger=>1ms", "glob"},
    {"trigger-files=1.5", "1.5", "from 1"},
    {"only=", "only", "glob"},
    {"skip=@/", "skip=@/", "directory"},
    {"output='a", "output=a", "quote"},
};

START_TEST(a_mistake_is_named_with_its_mend)
{
    struct options options = {0};
    ck_assert(!options_parse(&options, mistakes[_i].text));
    ck_assert_msg(strstr(options.trouble, mistakes[_i].cause) &&
                      strstr(options.trouble, mistakes[_i].mend),
                  "%s", options.trouble);
    options_free(&options);
}

static bool add_list(struct options *options, const char *bytes, size_t size)
{
    char value[32];
    int fd = memfd_create("list", 0);
    ck_assert_int_eq(write(fd, bytes, size), size);
    snprintf(value, sizeof value, "@/proc/self/fd/%d", fd);
    return options_set(options, "only", value);
}

START_TEST(a_list_is_read_as_editors_save_it)
{
    const char list[] = "\xef\xbb\xbf first \r\n\r\n# a comment\n\tf(int, char)\rlast";
    struct options options = {0};
    ck_assert(add_list(&options, list, strlen(list)));
    ck_assert_uint_eq(options.only.count, 3);
    ck_assert_str_eq(options.only.items[0], "first");
    ck_assert_str_eq(options.only.items[1], "f(int, char)");
    ck_assert_str_eq(options.only.items[2], "last");
    ck_assert(!add_list(&options, "\xff\xfew\0o\0", 6));
    ck_assert(strstr(options.trouble, "UTF-16"));
    options_free(&options);
}

START_TEST(triggers_have_a_limit)
{
    struct options options = {0};
    for (int i = 0; i < TRIGGERS_MAX; i++)
        ck_assert(options_set(&options, "trigger", "f>1s"));
    ck_assert(!options_set(&options, "trigger", "f>1s"));
    ck_assert(strstr(options.trouble, "limit"));
    options_free(&options);
}

static void check_same_globs(const option_globs *left, const option_globs *right)
{
    ck_assert_uint_eq(left->count, right->count);
    for (size_t i = 0; i < left->count; i++)
        ck_assert_str_eq(left->items[i], right->items[i]);
}

/* `luge record` hands its options to the program as text. */
START_TEST(options_survive_being_written_as_text)
{
    static const char *const names[] = {"output",       "ring",   "only",    "skip",   "off",
                                        "min-duration", "budget", "trigger", "control"};
    static const char *const pieces[] = {"a", " ", "'",  "\"", "=", "*", "\\",   "\n",
                                         "1", "9", "ms", "M",  ".", "%", ">1ms", " @"};
    uint64_t seed = (uint64_t)_i;
    struct options given = {0}, read = {0};
    for (int i = 0; i < 2000; i++) {
        char value[32] = "", *end = value;
        for (uint64_t count = next_random(&seed) % 5; count; count--)
            end = stpcpy(end, pieces[next_random(&seed) % COUNT(pieces)]);
        struct options trial = {0};
        const char *name = names[next_random(&seed) % COUNT(names)];
        if (options_set(&trial, name, value))
            options_set(&given, name, value);
        options_free(&trial);
    }
    char *text = options_text(&given);
    ck_assert_msg(options_parse(&read, text), "%s", read.trouble);
    ck_assert_pstr_eq(read.output, given.output);
    check_same_globs(&read.only, &given.only);
    check_same_globs(&read.skip, &given.skip);
    check_same_globs(&read.triggers.globs, &given.triggers.globs);
    ck_assert_mem_eq(read.triggers.ns, given.triggers.ns,
                     given.triggers.globs.count * sizeof *given.triggers.ns);
    ck_assert(read.ring == given.ring && read.off == given.off && read.control == given.control &&
              read.min_duration_ns == given.min_duration_ns && read.budget_ppm == given.budget_ppm);
    free(text);
    options_free(&given);
    options_free(&read);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, amounts_have_units, 0, COUNT(amounts));
    tcase_add_test(tests, every_option_is_read);
    tcase_add_loop_test(tests, a_mistake_is_named_with_its_mend, 0, COUNT(mistakes));
    tcase_add_test(tests, a_list_is_read_as_editors_save_it);
    tcase_add_test(tests, triggers_have_a_limit);
    tcase_add_loop_test(tests, options_survive_being_written_as_text, 0, 20);
}
