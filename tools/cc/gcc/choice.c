#include "tools/cc/gcc/choice.h"

#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/cc/request.h"

#include <errno.h>
#include <fnmatch.h>
#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <libiberty/safe-ctype.h>
#include <stdlib.h>

static char *trim(char *text)
{
    for (char *end = strchr(text, '\0'); end > text && ISSPACE(end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t");
}

static void add_rule(struct choice *choice, char *line, enum wish wish)
{
    char *category = strchrnul(line, '=');
    if (wish == WISH_ALWAYS && strcmp(category, "=arg1") == 0)
        wish = WISH_ALWAYS_WITH_ARGUMENT;
    *category = '\0';
    struct rule rule = {xstrdup(trim(strchr(line, ':') + 1)), after(line, "src:"), wish};
    ARRAY_ADD(choice->rules, choice->rule_count) = rule;
    choice->has_file_rules |= rule.is_for_file;
}

/* `wish` is for the lines before the first heading. */
static void read_list(struct choice *choice, const char *path, enum wish wish)
{
    FILE *file = fopen(path, "re");
    if (!file)
        fail(EXIT_FAILURE, "%s: %s", path, strerror(errno));
    char *buffer = NULL;
    size_t capacity = 0;
    for (unsigned number = 1; getline(&buffer, &capacity, file) > 0; number++) {
        char *line = trim(buffer);
        if (is_one_of(line, " [always] [xray_always_instrument] "))
            wish = WISH_ALWAYS;
        else if (is_one_of(line, " [never] [xray_never_instrument] "))
            wish = WISH_NEVER;
        else if (after(line, "fun:") || after(line, "src:"))
            add_rule(choice, line, wish);
        else if (*line && *line != '#')
            fail(EXIT_FAILURE, "%s:%u: '%s' is none of [always], [never], fun:GLOB and src:GLOB",
                 path, number, line);
    }
    free(buffer);
    fclose(file);
}

static unsigned long number_in(const char *flag)
{
    const char *digits = strchr(flag, '=') + 1;
    if (!*digits || digits[strspn(digits, "0123456789")])
        fail(EXIT_FAILURE, "%s: the value must be a whole number", flag);
    return strtoul(digits, NULL, 10);
}

static void read_bundle(struct choice *choice, const char *flag)
{
    char *copy = xstrdup(strchr(flag, '=') + 1);
    for (char *rest = copy, *part; (part = strsep(&rest, ","));) {
        bool entries = is_one_of(part, " all function function-entry ");
        bool exits = is_one_of(part, " all function function-exit ");
        if (!entries && !exits && !is_one_of(part, " none custom typed "))
            fail(EXIT_FAILURE, "%s: '%s' is not a kind of sled; try `all`", flag, part);
        choice->wants_entries |= entries;
        choice->wants_exits |= exits;
    }
    free(copy);
}

struct choice choice_read(char *const *xray_flags)
{
    struct choice choice = {.groups = 1};
    bool has_bundle = false;
    for (const char *flag; (flag = *xray_flags++);) {
        if (xray_flag_file(flag)) {
            read_list(&choice, xray_flag_file(flag),
                      after(flag, "-fxray-never") ? WISH_NEVER : WISH_ALWAYS);
        } else if (after(flag, "-fxray-instruction-threshold=")) {
            choice.threshold = number_in(flag);
        } else if (after(flag, "-fxray-function-groups=")) {
            choice.groups = number_in(flag);
        } else if (after(flag, "-fxray-selected-function-group=")) {
            choice.group = number_in(flag);
        } else if (strcmp(flag, "-fxray-ignore-loops") == 0) {
            choice.ignores_loops = true;
        } else if (after(flag, "-fxray-instrumentation-bundle=")) {
            read_bundle(&choice, flag);
            has_bundle = true;
        } else if (!after(flag, "-fxray-always-emit-")) { /* Events are plain calls here. */
            fail(EXIT_FAILURE, "unknown flag %s; `luge cc --help` lists the main ones", flag);
        }
    }
    if (choice.group >= choice.groups)
        fail(EXIT_FAILURE, "-fxray-selected-function-group must be below -fxray-function-groups");
    if (!has_bundle)
        choice.wants_entries = choice.wants_exits = true;
    return choice;
}

static enum wish apply_rules(const struct choice *choice, bool is_file, const char *text)
{
    enum wish wish = WISH_NONE;
    for (size_t i = 0; i < choice->rule_count; i++) {
        const struct rule *rule = &choice->rules[i];
        if (rule->is_for_file == is_file && rule->wish > wish && fnmatch(rule->glob, text, 0) == 0)
            wish = rule->wish;
    }
    return wish;
}

enum wish choice_make(const struct choice *choice, const struct facts *facts, const char *file,
                      size_t instructions)
{
    /* Copies that GCC makes, such as f.constprop.0, go with f. */
    char *name = xstrndup(facts->name, strcspn(facts->name, "."));
    enum wish wish = facts->wish;
    if (wish == WISH_NONE)
        wish = apply_rules(choice, true, file);
    if (wish == WISH_NONE)
        wish = apply_rules(choice, false, name);
    bool in_group = htab_hash_string(name) % choice->groups == choice->group;
    free(name);

    bool is_large = choice->threshold <= 1 || instructions >= choice->threshold ||
                    (facts->has_loop && !choice->ignores_loops);
    if (wish == WISH_NONE && !(is_large && in_group))
        return WISH_NEVER;
    return choice->wants_entries || choice->wants_exits ? wish : WISH_NEVER;
}
