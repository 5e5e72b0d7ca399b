#include "tools/base/flags.h"

#include "fdr/protocol/options.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { HELP_COLUMN = 28 };

void words_add(struct words *words, const char *word)
{
    ARRAY_ADD(words->items, words->count) = word;
}

/* The place of `word` in a list, or -1. A dash and an underscore count as the same. */
static int find_word(const char *list, char separator, struct bytes word)
{
    for (int index = 0; *list; index++) {
        const char *end = strchrnul(list, separator);
        size_t same = 0;
        while (same < word.size && list + same < end &&
               (list[same] == word.start[same] ||
                (strchr("-_", list[same]) && strchr("-_", word.start[same]))))
            same++;
        if (same == word.size && list + same == end)
            return index;
        list = end + (*end != '\0');
    }
    return -1;
}

const char *flag_switch(const struct flag *flag, const char *text)
{
    int index = text ? find_word("0 1 false true False True FALSE TRUE", ' ', bytes_of(text)) : 1;
    *(bool *)flag->target = index % 2;
    return index < 0 ? "true or false" : NULL;
}

const char *flag_switch_off(const struct flag *flag, const char *text)
{
    const char *expected = flag_switch(flag, text);
    *(bool *)flag->target ^= true;
    return expected;
}

const char *flag_text(const struct flag *flag, const char *text)
{
    *(const char **)flag->target = text;
    return NULL;
}

const char *flag_words(const struct flag *flag, const char *text)
{
    words_add(flag->target, text);
    return NULL;
}

const char *flag_count(const struct flag *flag, const char *text)
{
    char *end;
    errno = 0;
    *(uint64_t *)flag->target = strtoull(text, &end, 10);
    return *text < '0' || *text > '9' || *end || errno ? "a whole number" : NULL;
}

const char *flag_positive(const struct flag *flag, const char *text)
{
    return flag_count(flag, text) || !*(uint64_t *)flag->target ? "a number from 1" : NULL;
}

const char *flag_time(const struct flag *flag, const char *text)
{
    return parse_time(text, flag->target) ? NULL : "a time with its unit, such as 250us or 1.5ms";
}

const char *flag_choice(const struct flag *flag, const char *text)
{
    int index = find_word(flag->value, '|', bytes_of(text));
    *(int *)flag->target = index;
    return index < 0 ? flag->value : NULL;
}

static const struct flag *find_flag(const struct flag *const *tables, struct bytes name)
{
    for (; *tables; tables++)
        for (const struct flag *flag = *tables; flag->names; flag++)
            if (find_word(flag->names, ' ', name) >= 0)
                return flag;
    return NULL;
}

/* Leaves out the names that an earlier flag has taken. */
static void print_flag(const struct flag *const *tables, const struct flag *flag)
{
    int width = 0;
    for (const char *at = flag->names; *at; at += *at == ' ') {
        struct bytes name = {at, strcspn(at, " ")};
        if (find_flag(tables, name) == flag)
            width += printf("%s%s%.*s", width ? ", " : "  ", name.size > 1 ? "--" : "-",
                            (int)name.size, at);
        at += name.size;
    }
    if (!width)
        return;
    if (flag->value)
        width += printf(" %s", flag->value);
    bool fits = width + 2 <= HELP_COLUMN;
    printf("%s%*s%s\n", fits ? "" : "\n", fits ? HELP_COLUMN - width : HELP_COLUMN, "", flag->help);
}

static _Noreturn void print_help(const struct usage *usage, const struct flag *const *tables)
{
    printf("usage: %s\n\n%s\n", usage->synopsis, usage->summary);
    for (const struct flag *const *table = tables; *table; table++) {
        if ((*table)->names)
            putchar('\n');
        for (const struct flag *flag = *table; flag->names; flag++)
            if (flag->help)
                print_flag(tables, flag);
    }
    printf("\nexample:\n%s", usage->example);
    exit(EXIT_SUCCESS);
}

/* Returns the index of the first word from `first` on that is an operand or `--`, or else argc. */
static int take_flags(int argc, char **argv, int first, const struct usage *usage,
                      const struct flag *const *tables)
{
    for (int i = first; i < argc; i++) {
        const char *word = argv[i];
        if (word[0] != '-' || !word[1] || !strcmp(word, "--"))
            return i;
        const char *start = word + 1 + (word[1] == '-'), *end = strchrnul(start, '=');
        struct bytes name = {start, (size_t)(end - start)};
        int spelled = (int)(end - word);
        if (find_word("help h", ' ', name) >= 0)
            print_help(usage, tables);
        const struct flag *flag = find_flag(tables, name);
        if (!flag)
            fail(EXIT_USAGE, "unknown option %.*s; `luge %s --help` lists the options", spelled,
                 word, argv[0]);
        const char *value = *end ? end + 1 : flag->value ? argv[++i] : NULL;
        if (flag->value && !value)
            fail(EXIT_USAGE, "%s needs a value: %s %s", word, word, flag->value);
        const char *expected = flag->parse(flag, value);
        if (expected)
            fail(EXIT_USAGE, "%.*s takes %s, not '%s'", spelled, word, expected, value);
    }
    return argc;
}

void flags_parse(int argc, char **argv, const struct usage *usage, const struct flag *const *tables,
                 struct words *operands)
{
    int i = 1;
    while ((i = take_flags(argc, argv, i, usage, tables)) < argc && strcmp(argv[i], "--") != 0)
        words_add(operands, argv[i++]);
    while (++i < argc)
        words_add(operands, argv[i]);
}

char **flags_parse_to_command(int argc, char **argv, const struct usage *usage,
                              const struct flag *const *tables)
{
    int end = take_flags(argc, argv, 1, usage, tables);
    return argv + end + (end < argc && !strcmp(argv[end], "--"));
}
