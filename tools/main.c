#include "fdr/protocol/handover.h"
#include "tools/base/message.h"
#include "tools/commands.h"
#include "tools/recorder/beside.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
#define COMMAND_ROW(name, function, summary) {name, function, summary},
    COMMANDS(COMMAND_ROW){0},
};

static void print_help(FILE *out)
{
    fputs("Luge traces function calls.\n\nusage: luge COMMAND [ARGUMENTS]\n\n", out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-11s %s\n", command->name, command->summary);
    fputs("\nexample:\n"
          "  luge cc clang -O2 app.c -o app\n"
          "  luge record -- ./app\n"
          "  luge convert luge.xray -o trace.json\n\n"
          "`luge COMMAND --help` describes a command; `luge --version` prints the version.\n",
          out);
}

/* Insertions, deletions and replacements that turn a command's name into what was typed. */
static size_t edit_distance(const char *name, const char *typed)
{
    size_t row[32], length = strlen(name);
    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (name[i - 1] != *typed);
            size_t shifted = 1 + (row[i] < row[i - 1] ? row[i] : row[i - 1]);
            diagonal = row[i];
            row[i] = replaced < shifted ? replaced : shifted;
        }
    }
    return row[length];
}

static _Noreturn void refuse(const char *typed)
{
    const char *nearest = NULL;
    size_t least = 3;
    for (const struct command *command = commands; command->name; command++) {
        size_t distance = edit_distance(command->name, typed);
        if (distance < least) {
            least = distance;
            nearest = command->name;
        }
    }
    if (nearest)
        fail(EXIT_USAGE, "unknown command '%s'; did you mean `luge %s`?", typed, nearest);
    fail(EXIT_USAGE, "unknown command '%s'; `luge --help` lists the commands", typed);
}

/* stdio keeps a failed write to itself. */
static void check_output(void)
{
    if (fflush(stdout) || ferror(stdout)) {
        say("cannot write to standard output: %s", strerror(errno));
        _exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    atexit(check_output);
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_help(stdout);
        return 0;
    }
    if (!strcmp(name, RECORDER_FLAG))
        return beside_main(argc - 2, argv + 2);
    if (!strcmp(name, "--version")) {
        puts("luge " LUGE_VERSION);
        return 0;
    }
    for (const struct command *command = commands; command->name; command++)
        if (!strcmp(name, command->name))
            return command->run(argc - 1, argv + 1);
    refuse(name);
}
