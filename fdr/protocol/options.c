#include "fdr/protocol/options.h"

#include "fdr/base/bytes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { PPM_PER_PERCENT = 10000, BUDGET_PERCENT_MAX = 10000, LIST_SIZE_MAX = 256 << 20 };

__attribute__((format(printf, 2, 3))) static bool refuse(char *trouble, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trouble, OPTIONS_TROUBLE_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

struct unit {
    const char *name;
    uint64_t worth;
};

/* Not strtod(), whose decimal point follows the traced program's locale. */
static bool parse_amount(const char *text, const struct unit *units, uint64_t *amount)
{
    enum { DIGITS_MAX = 19 };
    uint64_t number = 0, divisor = 1;
    size_t digits = 0;
    text += strspn(text, BLANKS);
    for (bool fraction = false; (*text >= '0' && *text <= '9') || (*text == '.' && !fraction);
         text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        if (++digits > DIGITS_MAX)
            return false;
        number = number * 10 + (uint64_t)(*text - '0');
        divisor *= fraction ? 10 : 1;
    }
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, BLANKS);
    if (!digits || text[length + strspn(text + length, BLANKS)])
        return false;
    for (; units->name; units++) {
        if (strlen(units->name) != length || strncasecmp(text, units->name, length) != 0)
            continue;
        __uint128_t product = (__uint128_t)number * units->worth / divisor;
        *amount = (uint64_t)product;
        return product <= INT64_MAX && (units->worth || !number);
    }
    return false;
}

bool parse_time(const char *text, uint64_t *ns)
{
    /* Only 0 needs no unit. */
    static const struct unit units[] = {{"", 0},
                                        {"ns", 1},
                                        {"us", 1000},
                                        {"\xc2\xb5s", 1000},
                                        {"\xce\xbcs", 1000},
                                        {"ms", 1000000},
                                        {"s", 1000000000},
                                        {"m", 60000000000},
                                        {"min", 60000000000},
                                        {"h", 3600000000000},
                                        {0}};
    return parse_amount(text, units, ns);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},         {"B", 1},         {"K", 1 << 10},
                                        {"KB", 1 << 10}, {"KiB", 1 << 10}, {"M", 1 << 20},
                                        {"MB", 1 << 20}, {"MiB", 1 << 20}, {"G", 1 << 30},
                                        {"GB", 1 << 30}, {"GiB", 1 << 30}, {0}};
    return parse_amount(text, units, bytes);
}

bool parse_flag(const char *text, bool *truth)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (!strcasecmp(text, words[i])) {
            *truth = i % 2;
            return true;
        }
    }
    return false;
}

/* Adds the text without the blanks around it. */
static bool add_glob(option_globs *globs, const char *text, size_t length, char *trouble)
{
    for (; length && strchr(BLANKS, *text); length--)
        text++;
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    if (!length)
        return refuse(trouble, "it needs a function name or a glob such as 'parse_*'");
    if (!(globs->count & (globs->count - 1))) {
        char **items = reallocarray(globs->items, 2 * globs->count + 1, sizeof *items);
        if (!items)
            return refuse(trouble, "out of memory");
        globs->items = items;
    }
    if (!(globs->items[globs->count] = strndup(text, length)))
        return refuse(trouble, "out of memory");
    globs->count++;
    return true;
}

static bool add_lines(option_globs *globs, const char *text, char *trouble)
{
    if (starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (size_t length; *(text += strspn(text, BLANKS)); text += length) {
        length = strcspn(text, "\r\n");
        if (*text != '#' && !add_glob(globs, text, length, trouble))
            return false;
    }
    return true;
}

static bool add_file(option_globs *globs, const char *path, char *trouble)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return refuse(trouble, "cannot read the list %s: %s", path, strerrordesc_np(errno));
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, '\0', file);
    bool added;
    if (ferror(file))
        added = refuse(trouble, "cannot read the list %s: %s", path, strerrordesc_np(errno));
    else if (size > LIST_SIZE_MAX)
        added = refuse(trouble, "the list %s is over 256 MiB; use globs", path);
    else if (size > 0 && !text[size - 1])
        added = refuse(trouble, "the list %s is not text, or is UTF-16; save it as UTF-8", path);
    else
        added = size <= 0 || add_lines(globs, text, trouble);
    free(text);
    fclose(file);
    return added;
}

bool options_add_globs(option_globs *globs, const char *value, char trouble[OPTIONS_TROUBLE_SIZE])
{
    return *value == '@' ? add_file(globs, value + 1, trouble)
                         : add_glob(globs, value, strlen(value), trouble);
}

void options_free_globs(option_globs *globs)
{
    while (globs->count)
        free(globs->items[--globs->count]);
    free(globs->items);
    globs->items = NULL;
}

/* One reader and one printer for each kind of value. */

static bool read_path(option_path *path, const char *value, char *trouble)
{
    if (!*value)
        return refuse(trouble, "it needs a file name");
    free(*path);
    return (*path = strdup(value)) || refuse(trouble, "out of memory");
}

static bool read_size(option_size *size, const char *value, char *trouble)
{
    return (parse_size(value, size) && *size >= RING_MIN && *size <= RING_MAX) ||
           refuse(trouble, "give a size from 8K to 64G, such as 64M");
}

static bool read_time(option_time *ns, const char *value, char *trouble)
{
    return parse_time(value, ns) || refuse(trouble, "give a time in ns, us, ms or s, such as 5ms");
}

static bool read_share(option_share *ppm, const char *value, char *trouble)
{
    static const struct unit units[] = {{"", PPM_PER_PERCENT}, {"%", PPM_PER_PERCENT}, {0}};
    return (parse_amount(value, units, ppm) && *ppm &&
            *ppm / PPM_PER_PERCENT <= BUDGET_PERCENT_MAX) ||
           refuse(trouble, "give a percentage above 0 and up to %d, such as 5", BUDGET_PERCENT_MAX);
}

static bool read_count(option_count *count, const char *value, char *trouble)
{
    static const struct unit units[] = {{"", 1}, {0}};
    return (!strchr(value, '.') && parse_amount(value, units, count) && *count &&
            *count <= TRIGGER_FILES_MAX) ||
           refuse(trouble, "give a number from 1 to %d", TRIGGER_FILES_MAX);
}

static bool read_flag(option_flag *flag, const char *value, char *trouble)
{
    return parse_flag(value, flag) || refuse(trouble, "give 1 or 0");
}

static bool read_default_flag(option_default_flag *is_off, const char *value, char *trouble)
{
    bool is_on = !*is_off, good = read_flag(&is_on, value, trouble);
    *is_off = !is_on;
    return good;
}

static bool read_globs(option_globs *globs, const char *value, char *trouble)
{
    return options_add_globs(globs, value, trouble);
}

static bool read_args(option_args *args, const char *value, char *trouble)
{
    return args->count < ARGS_MAX
               ? add_glob(args, value, strlen(value), trouble)
               : refuse(trouble, "%d values are the limit; a glob can cover many functions",
                        ARGS_MAX);
}

static bool read_triggers(option_triggers *triggers, const char *value, char *trouble)
{
    const char *sign = strrchr(value, '>');
    if (triggers->globs.count == TRIGGERS_MAX)
        return refuse(trouble, "%d triggers are the limit; a glob can cover many functions",
                      TRIGGERS_MAX);
    if (!sign)
        return refuse(trouble, "give GLOB>TIME, in quotes for the shell: 'handle_request>5ms'");
    return read_time(&triggers->ns[triggers->globs.count], sign + 1, trouble) &&
           add_glob(&triggers->globs, value, (size_t)(sign - value), trouble);
}

static void print_word(FILE *out, const char *name, const char *text)
{
    fprintf(out, " %s=", name);
    for (; *text; text++) {
        char quote = *text == '"' ? '\'' : '"';
        if (strchr(BLANKS "'\"", *text))
            fprintf(out, "%c%c%c", quote, *text, quote);
        else
            putc_unlocked(*text, out);
    }
}

static void print_number(FILE *out, const char *name, uint64_t number, const char *unit)
{
    if (number)
        fprintf(out, " %s=%" PRIu64 "%s", name, number, unit);
}

static void print_path(FILE *out, const char *name, const option_path *path)
{
    if (*path)
        print_word(out, name, *path);
}

static void print_size(FILE *out, const char *name, const option_size *size)
{
    print_number(out, name, *size, "");
}

static void print_count(FILE *out, const char *name, const option_count *count)
{
    print_number(out, name, *count, "");
}

static void print_time(FILE *out, const char *name, const option_time *ns)
{
    print_number(out, name, *ns, "ns");
}

static void print_flag(FILE *out, const char *name, const option_flag *flag)
{
    print_number(out, name, *flag, "");
}

static void print_default_flag(FILE *out, const char *name, const option_default_flag *is_off)
{
    fprintf(out, " %s=%d", name, !*is_off);
}

static void print_share(FILE *out, const char *name, const option_share *ppm)
{
    if (*ppm)
        fprintf(out, " %s=%" PRIu64 ".%04" PRIu64, name, *ppm / PPM_PER_PERCENT,
                *ppm % PPM_PER_PERCENT);
}

static void print_globs(FILE *out, const char *name, const option_globs *globs)
{
    for (size_t i = 0; i < globs->count; i++) {
        /* A blank keeps a glob that starts with @ from being taken for a file. */
        bool shield = *globs->items[i] == '@';
        char *glob = NULL;
        if (shield && asprintf(&glob, " %s", globs->items[i]) < 0)
            continue;
        print_word(out, name, shield ? glob : globs->items[i]);
        free(glob);
    }
}

static void print_args(FILE *out, const char *name, const option_args *args)
{
    for (size_t i = 0; i < args->count; i++)
        print_word(out, name, args->items[i]);
}

static void print_triggers(FILE *out, const char *name, const option_triggers *triggers)
{
    for (size_t i = 0; i < triggers->globs.count; i++) {
        print_word(out, name, triggers->globs.items[i]);
        fprintf(out, ">%" PRIu64 "ns", triggers->ns[i]);
    }
}

static bool is_named(const char *typed, const char *name)
{
    while (*name && (*typed == *name || (*typed == '_' && *name == '-')))
        typed++, name++;
    return !*typed && !*name;
}

/* `value` is NULL for a bare name. */
bool options_set(struct options *options, const char *name, const char *value)
{
    char why[OPTIONS_TROUBLE_SIZE];
    if (options->reads_no_files && value && *value == '@' &&
        (is_named(name, "only") || is_named(name, "skip")))
        return refuse(options->trouble, "a list cannot be read here");
#define SET_OPTION(field, option_name, kind, looks, meaning)                                  \
    if (is_named(name, option_name))                                                          \
        return read_##kind(&options->field,                                                   \
                           value     ? value                                                  \
                           : (looks) ? ""                                                     \
                                     : "1",                                                   \
                           why) ||                                                            \
               refuse(options->trouble, "bad option %s=%.100s: %s", name, value ? value : "", \
                      why);
    OPTIONS(SET_OPTION)
#define LIST_OPTION(field, option_name, kind, looks, meaning) " " option_name
    return refuse(options->trouble, "unknown option '%.100s'; write NAME=VALUE, with one of:%s",
                  name, OPTIONS(LIST_OPTION));
}

/* Removes the quotes from the word at `*text`, in place, and moves past it. */
static bool take_word(char **text)
{
    char *from = *text, *to = from, quote = 0;
    for (; *from && (quote || !strchr(BLANKS, *from)); from++) {
        if (quote ? *from == quote : *from == '"' || *from == '\'')
            quote = (char)(quote ? 0 : *from);
        else
            *to++ = *from;
    }
    *text = from + (*from != '\0');
    *to = '\0';
    return !quote;
}

bool options_parse(struct options *options, const char *text)
{
    char *copy = strdup(text ? text : "");
    if (!copy)
        return refuse(options->trouble, "out of memory");
    bool good = true;
    for (char *at = copy; good && *(at += strspn(at, BLANKS));) {
        char *word = at;
        good = take_word(&at) || refuse(options->trouble, "a quote is left open in '%.100s'", word);
        char *value = strchr(word, '=');
        if (value)
            *value++ = '\0';
        good = good && options_set(options, word, value);
    }
    free(copy);
    return good;
}

bool options_parse_plainly(struct options *options, const char *text)
{
    options->reads_no_files = true;
    return text && options_parse(options, text);
}

const char *options_glob(const struct options *options, size_t number, const char **option)
{
    const option_globs *lists[] = {&options->triggers.globs, &options->only, &options->skip,
                                   &options->patch, &options->args};
    static const char *const names[] = {"trigger", "only", "skip", "patch", "args"};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; number -= lists[i++]->count) {
        *option = names[i];
        if (number < lists[i]->count)
            return lists[i]->items[number];
    }
    return NULL;
}

char *options_text(const struct options *options)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
#define PRINT_OPTION(field, name, kind, looks, meaning) print_##kind(out, name, &options->field);
    OPTIONS(PRINT_OPTION)
    fclose(out);
    return text && size ? memmove(text, text + 1, size) : text;
}

void options_free(struct options *options)
{
    free(options->output);
    options_free_globs(&options->only);
    options_free_globs(&options->skip);
    options_free_globs(&options->patch);
    options_free_globs(&options->args);
    options_free_globs(&options->triggers.globs);
    *options = (struct options){0};
}
