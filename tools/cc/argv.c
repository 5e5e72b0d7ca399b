#include "tools/cc/argv.h"

#include "tools/base/message.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

void argv_add_list(struct argv *words, char *const *list)
{
    size_t added = (size_t)countargv(list);
    words->list = XRESIZEVEC(char *, words->list, words->count + added + 1);
    for (size_t i = 0; i < added; i++)
        words->list[words->count++] = list[i];
    words->list[words->count] = NULL;
}

char **argv_find(const struct argv *words, const char *word)
{
    for (size_t i = words->count; i-- > 0;)
        if (strcmp(words->list[i], word) == 0)
            return &words->list[i];
    return NULL;
}

void argv_exec(const struct argv *command)
{
    execvp(command->list[0], command->list);
    fail(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run '%s': %s",
         command->list[0], strerror(errno));
}

int argv_run(const struct argv *command, int output, int errors)
{
    pid_t child = fork();
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(errors, STDERR_FILENO);
        argv_exec(command);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        fail(EXIT_CANNOT_RUN, "cannot run '%s': %s", command->list[0], strerror(errno));
    return status;
}

FILE *scratch_file(char **path)
{
    FILE *file = fdopen(memfd_create("luge", 0), "w+");
    if (!file)
        fail(EXIT_FAILURE, "cannot make a scratch file: %s", strerror(errno));
    if (path)
        *path = xasprintf("/proc/self/fd/%d", fileno(file));
    return file;
}

char *scratch_text(FILE *file)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || fseek(file, 0, SEEK_SET) != 0)
        fail(EXIT_FAILURE, "cannot read a scratch file: %s", strerror(errno));
    char *text = xmalloc((size_t)status.st_size + 1);
    text[fread(text, 1, (size_t)status.st_size, file)] = '\0';
    fclose(file);
    return text;
}

bool is_one_of(const char *word, const char *set)
{
    size_t length = strlen(word);
    for (const char *at = set; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}
