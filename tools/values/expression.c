#include "tools/values/expression.h"

#include "tools/base/array.h"

#include <ctype.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"
#define FORMATS "diuxpfsS"

static char *trimmed(const char *start, size_t size)
{
    for (; size && strchr(BLANKS, *start); size--)
        start++;
    while (size && strchr(BLANKS, start[size - 1]))
        size--;
    return bytes_copy((struct bytes){start, size});
}

static bool take(const char **at, const char *token)
{
    *at += strspn(*at, BLANKS);
    bool is_there = starts_with(*at, token);
    *at += is_there ? strlen(token) : 0;
    return is_there;
}

/* NULL if there is none. */
static char *take_name(const char **at)
{
    const char *start = *at += strspn(*at, BLANKS);
    while (isalnum((unsigned char)**at) || **at == '_' || **at == '$' || **at & 0x80)
        ++*at;
    return *at > start ? trimmed(start, (size_t)(*at - start)) : NULL;
}

static bool take_index(const char **at, int32_t *index)
{
    char *end;
    long number = strtol(*at, &end, strcasestr(*at, "0x") == *at ? 16 : 10);
    bool is_good = end > *at && (*index = (int32_t)number) == number;
    *at = end;
    return is_good && take(at, "]");
}

/* These return NULL, or what is wrong. */

static const char *parse_path(struct expression *expression)
{
    const char *at = expression->name;
    size_t stars = 0;
    while (take(&at, "*"))
        stars++;
    if (!(expression->root = take_name(&at)))
        return "it must start with a parameter's name, arg1 or retval";
    while (*at || stars) {
        if (expression->step_count == EXPRESSION_STEPS_MAX)
            return "it has too many steps";
        struct expression_step *step = &expression->steps[expression->step_count++];
        if (!*at) {
            stars--;
        } else if (take(&at, "->") || take(&at, ".")) {
            if (!(step->member = take_name(&at)))
                return "a member's name must follow -> and .";
        } else if (!take(&at, "[")) {
            return "only ->member, .member and [number] may follow a name";
        } else if (!take_index(&at, &step->index)) {
            return "an index must be a number in brackets";
        }
    }
    return NULL;
}

static const char *parse_suffix(struct expression *expression, const char *suffix)
{
    char *end = NULL;
    expression->format = *suffix;
    long bits = *suffix && suffix[1] ? strtol(suffix + 1, &end, 10) : 0;
    bool is_size = bits == 32 || bits == 64 || ((bits == 8 || bits == 16) && *suffix != 'f');
    expression->bits = (unsigned)bits;
    return *suffix && strchr(FORMATS, *suffix) &&
                   (!end || (!*end && is_size && !strchr("sS", *suffix)))
               ? NULL
               : "the suffixes are /d /u /x /f, each also with bits as in /d32, and /p /s /S";
}

static const char *parse_expression(struct expression *expression, const char *text, size_t size)
{
    const char *slash = memchr(text, '/', size);
    *expression = (struct expression){.name = trimmed(text, slash ? (size_t)(slash - text) : size)};
    const char *mistake = parse_path(expression);
    if (mistake || !slash)
        return mistake;
    char *suffix = trimmed(slash + 1, (size_t)(text + size - slash - 1));
    mistake = parse_suffix(expression, suffix);
    free(suffix);
    return mistake;
}

struct args_value args_value_parse(const char *text)
{
    const char *at = strchrnul(text, '@');
    struct args_value value = {.text = text, .glob = trimmed(text, (size_t)(at - text))};
    struct text mistake = {0};
    if (!*value.glob)
        text_put(&mistake, "a function's name or a glob must come first");
    for (size_t size; !mistake.size && *at++; at += size) {
        size = strcspn(at, ",");
        const char *why =
            parse_expression(&ARRAY_ADD(value.expressions, value.expression_count), at, size);
        if (why)
            text_format(&mistake, "'%.*s' is no EXPR: %s", (int)size, at, why);
    }
    value.mistake = mistake.size ? text_string(&mistake) : NULL;
    return value;
}

void args_value_free(struct args_value *value)
{
    for (size_t i = 0; i < value->expression_count; i++) {
        struct expression *expression = &value->expressions[i];
        for (size_t step = 0; step < expression->step_count; step++)
            free(expression->steps[step].member);
        free(expression->name);
        free(expression->root);
    }
    free(value->expressions);
    free(value->glob);
    free(value->mistake);
}
