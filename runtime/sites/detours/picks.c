#include "runtime/sites/detours/picks.h"

#include "patcher/globs.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pick {
    char *file, *glob;          /* One allocation. */
    struct glob_set *functions; /* NULL for all. */
    bool has_file, was_matched;
};

static struct pick *picks;
static size_t pick_count;

#define FOR_EACH_PICK(each) \
    for (struct pick * (each) = picks; (each) < picks + pick_count; (each)++)

bool picks_configure(const option_globs *values)
{
    FOR_EACH_PICK(pick)
    {
        glob_set_free(pick->functions);
        free(pick->file);
    }
    free(picks);
    pick_count = 0;
    picks = calloc(values->count + 1, sizeof *picks);
    while (picks && pick_count < values->count) {
        struct pick *pick = &picks[pick_count];
        if (!(pick->glob = pick->file = strdup(values->items[pick_count])))
            return false;
        strsep(&pick->glob, ":");
        if (pick->glob && *pick->glob && !(pick->functions = glob_set_new(&pick->glob, 1))) {
            free(pick->file);
            return false;
        }
        pick_count++;
    }
    return picks;
}

bool picks_any(void)
{
    return pick_count;
}

static bool is_like(const char *pattern, const char *name)
{
    return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

/* A library also goes by its name without the version, and without `.so`. */
static bool matches(const char *pattern, const char *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%s", basename(path));
    bool found = is_like(pattern, path) || is_like(pattern, name);
    while (!found && strstr(name, ".so")) {
        *strrchr(name, '.') = '\0';
        found = is_like(pattern, name);
    }
    return found;
}

static bool has_file(const char *pattern, const char *loaded_path, const char *real_path)
{
    char resolved[PATH_MAX];
    return matches(pattern, loaded_path) || matches(pattern, real_path) ||
           (strchr(pattern, '/') && realpath(pattern, resolved) && !strcmp(resolved, real_path));
}

bool picks_list_has(const char *files, const char *loaded_path, const char *real_path)
{
    char pattern[PATH_MAX];
    for (size_t length; *files; files += length + (files[length] != '\0')) {
        length = strcspn(files, ":");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, files);
        if (has_file(pattern, loaded_path, real_path))
            return true;
    }
    return false;
}

bool picks_file(const char *loaded_path, const char *real_path)
{
    bool any = false;
    FOR_EACH_PICK(pick)
    any |= pick->has_file = has_file(pick->file, loaded_path, real_path);
    return any;
}

bool picks_function(const char *name)
{
    bool any = false;
    FOR_EACH_PICK(pick)
    if (pick->has_file && (!pick->functions || glob_set_match(pick->functions, name)))
        any = pick->was_matched = true;
    return any;
}

bool picks_was_matched(size_t index)
{
    return index < pick_count && picks[index].was_matched;
}
