/* With -wrapper, GCC's driver starts each of its programs through us. The compiler proper then
 * writes its assembly to memory, and we pass it on with sleds. */
#include "tools/base/layout.h"
#include "tools/base/message.h"
#include "tools/cc/gcc/map_names.h"
#include "tools/cc/gcc/rewrite.h"
#include "tools/cc/request.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* The driver cuts this at its commas. */
static char *wrapper(char *const *xray_flags)
{
    if (strchr(layout_executable(), ','))
        fail(EXIT_FAILURE, "GCC cannot start %s; move it to a path without a comma",
             layout_executable());
    char *text = concat(layout_executable(), ",cc," GCC_STEP_FLAG, NULL);
    while (*xray_flags)
        text = reconcat(text, text, ",", *xray_flags++, NULL);
    return reconcat(text, text, ",--", NULL);
}

void gcc_add_flags(const struct request *request, struct argv *command)
{
    struct choice choice = choice_read(request->xray.list);
    if (argv_find(&request->arguments, "-wrapper"))
        fail(EXIT_USAGE, "-wrapper is how `luge cc` adds sleds under GCC; leave yours out");
    /* With LTO the link writes the code, and knows nothing of what was chosen for this file. */
    if (request->compiles_only && (!request->wants_sleds || choice.rule_count))
        ARGV_ADD(command, "-fno-lto");
    if (!request->wants_sleds)
        return;
    char *own = wrapper(request->xray.list);
    if (request->cache == CACHE_CCACHE) {
        ARGV_ADD(command, "--ccache-skip", "-wrapper", "--ccache-skip", own);
    } else if (request->cache == CACHE_SCCACHE) {
        /* sccache would take the flag's value for a second source file. A spec can read a
         * variable only together with a suffix. */
        *strrchr(own, ',') = '\0';
        setenv("LUGE_GCC_WRAPPER", own, 1);
        ARGV_ADD(command, concat("-specs=", library_file("luge.specs"), NULL));
    } else {
        ARGV_ADD(command, "-wrapper", own);
    }
}

/* The link starts the driver again for LTO, with the options in this variable. */
static void pass_wrapper_to_lto(char *const *xray_flags)
{
    const char *options = getenv("COLLECT_GCC_OPTIONS");
    char *text = concat(options ? options : "", " '-wrapper' '", NULL), *own = wrapper(xray_flags);
    for (char *rest = own, *part; (part = strsep(&rest, "'"));)
        text = reconcat(text, text, part, rest ? "'\\''" : "'", NULL);
    setenv("COLLECT_GCC_OPTIONS", text, 1);
    free(text);
    free(own);
}

/* The compiler proper is .../MACHINE/VERSION/cc1. */
static const struct dialect *read_path(const char *path, unsigned long *version)
{
    char *copy = lrealpath(path);
    const char *parts[3] = {"", "", ""};
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        parts[0] = parts[1];
        parts[1] = parts[2];
        parts[2] = part;
    }
    *version = strtoul(parts[1], NULL, 10);
    const struct dialect *dialect = after(parts[0], dialect_x86_64.machine)    ? &dialect_x86_64
                                    : after(parts[0], dialect_aarch64.machine) ? &dialect_aarch64
                                                                               : NULL;
    if (!dialect)
        fail(EXIT_FAILURE, "%s builds for neither x86-64 nor AArch64, the CPUs that Luge traces",
             path);
    free(copy);
    return dialect;
}

/* From version 12, GCC keeps attributes that it is told to ignore, and shows them in its dumps.
 * From 13 it drops those in clang's namespace, so there its warning about them has to stay. */
static void keep_xray_attributes(struct argv *command, unsigned long version)
{
    if (version >= 12)
        ARGV_ADD(command, "-Wno-attributes=gnu::xray_always_instrument,gnu::xray_never_instrument,"
                          "gnu::xray_log_args");
    if (version == 12)
        ARGV_ADD(command, "-Wno-attributes=clang::xray_always_instrument,"
                          "clang::xray_never_instrument,clang::xray_log_args");
}

static void end_as_child_did(int status)
{
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    if (status != 0)
        exit(WEXITSTATUS(status));
}

/* The dump of the last tree pass shows attributes and loops. If the user wants that dump, the one
 * before it serves. */
static char *dump_flag(const struct argv *command, const struct choice *choice, const char *path)
{
    bool taken = false;
    for (size_t i = 0; i < command->count; i++)
        taken |= after(command->list[i], "-fdump-tree-optimized") ||
                 after(command->list[i], "-fdump-tree-all");
    return concat("-fdump-tree-", taken ? "isel" : "optimized",
                  choice->threshold > 1 ? "-blocks=" : "=", path, NULL);
}

static int compile(struct argv *command, const struct dialect *dialect, char *const *xray_flags)
{
    struct choice choice = choice_read(xray_flags);
    char *assembly_path, *dump_path;
    FILE *assembly = scratch_file(&assembly_path), *dump = scratch_file(&dump_path);
    char **output_flag = argv_find(command, "-o");
    const char *output = output_flag[1];
    output_flag[1] = assembly_path;

    /* Folding equal functions into one would show the calls of one under another's name. And
     * a user's XRay handler may change registers that the function itself leaves alone. */
    ARGV_ADD(command, "-dp", "-fno-ipa-icf", "-fno-ipa-ra", dump_flag(command, &choice, dump_path));
    bool has_lines = false;
    for (size_t i = 0; i < command->count; i++)
        if (is_one_of(command->list[i], " -g -g0 -g1 -g2 -g3 -ggdb -ggdb1 -ggdb2 -ggdb3 ") ||
            after(command->list[i], "-gdwarf"))
            has_lines = strcmp(command->list[i], "-g0") != 0;
    if (choice.has_file_rules && !has_lines)
        ARGV_ADD(command, "-g1");
    end_as_child_did(argv_run(command, STDOUT_FILENO, STDERR_FILENO));

    FILE *out = strcmp(output, "-") == 0 ? stdout : fopen(output, "we");
    if (out)
        rewrite(scratch_text(assembly), dialect, &choice, facts_read(scratch_text(dump)), out);
    if (!out || ferror(out) || fclose(out) != 0)
        fail(EXIT_FAILURE, "cannot write %s: %s", output, strerror(errno));
    return 0;
}

int gcc_step(char **arguments)
{
    struct argv xray = {0}, command = {0};
    ARGV_ADD(&xray, "-fxray-instruction-threshold=1");
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        char **last = &xray.list[xray.count - 1];
        if (after(*arguments, "-fxray-"))
            ARGV_ADD(&xray, *arguments);
        else /* The rest of a flag with a comma in it. */
            *last = concat(*last, ",", *arguments, NULL);
    }
    if (!arguments[0] || !arguments[1])
        fail(EXIT_USAGE, GCC_STEP_FLAG " is for GCC's -wrapper option; see `luge cc --help`");
    argv_add_list(&command, arguments + 1);

    const char *program = lbasename(command.list[0]);
    char **output_flag = argv_find(&command, "-o");
    bool has_output = output_flag && output_flag[1];
    const char *dash = strrchr(program, '-');
    if (is_one_of(dash ? dash + 1 : program, " as gas ") && has_output) {
        end_as_child_did(argv_run(&command, STDOUT_FILENO, STDERR_FILENO));
        map_names_cut_numbers(output_flag[1]);
        return 0;
    }
    if (!is_one_of(program, " cc1 cc1plus cc1obj cc1objplus f951 lto1 ")) {
        pass_wrapper_to_lto(xray.list);
        argv_exec(&command);
    }
    unsigned long version;
    const struct dialect *dialect = read_path(command.list[0], &version);
    if (after(program, "cc1"))
        keep_xray_attributes(&command, version);
    if (!has_output || argv_find(&command, "-E") || argv_find(&command, "-fsyntax-only"))
        argv_exec(&command);
    return compile(&command, dialect, xray.list);
}
