#include "tools/cc/cache.h"

#include "fdr/base/hash.h"
#include "tools/base/layout.h"
#include "tools/base/message.h"

#include <errno.h>
#include <inttypes.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <unistd.h>

/* The file that execvp() would run, with links followed. The caller frees it. */
static char *real_program(const char *name)
{
    const char *path = getenv("PATH");
    for (size_t length; !strchr(name, '/') && path && *path; path += length + !!path[length]) {
        length = strcspn(path, ":");
        char *file = xasprintf("%.*s%s%s", (int)length, path, length ? "/" : "", name);
        char *real = access(file, X_OK) == 0 ? lrealpath(file) : NULL;
        free(file);
        if (real)
            return real;
    }
    return lrealpath(name);
}

enum cache cache_find(const struct argv *compiler)
{
    char *program = real_program(compiler->list[0]);
    enum cache cache = strcmp(lbasename(program), "ccache") == 0    ? CACHE_CCACHE
                       : strcmp(lbasename(program), "sccache") == 0 ? CACHE_SCCACHE
                                                                    : CACHE_NONE;
    free(program);
    return cache;
}

static uint64_t hash_file(uint64_t sum, const char *path)
{
    FILE *file = fopen(path, "re");
    char bytes[1 << 16];
    while (file && !feof(file) && !ferror(file))
        sum = hash_bytes(sum, bytes, fread(bytes, 1, sizeof bytes, file));
    if (!file || ferror(file))
        fail(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return sum;
}

/* The flag names a folder for the assembler's includes. A macro would not do, as caches leave
 * those to the preprocessor. */
void cache_add_key(const struct request *request, bool clang, struct argv *command)
{
    uint64_t sum = clang ? 0 : hash_file(0, layout_executable());
    for (char **flag = request->xray.list; *flag; flag++) {
        sum = hash_bytes(sum, *flag, strlen(*flag));
        if (xray_flag_file(*flag))
            sum = hash_file(sum, xray_flag_file(*flag));
    }
    ARGV_ADD(command, xasprintf("-Wa,-I/dev/null/luge-%016" PRIx64, sum));
}
