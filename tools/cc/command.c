/* `luge cc`: runs a compiler with the flags that add sleds and link libluge. */
#include "tools/base/layout.h"
#include "tools/base/message.h"
#include "tools/cc/cache.h"
#include "tools/cc/link.h"
#include "tools/commands.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <unistd.h>

static const char help[] =
    "usage: luge cc COMPILER ARGUMENTS...\n\n"
    "Runs clang or GCC so that every function gets sleds, and links libluge. The compiler's\n"
    "messages and exit status pass through.\n\n"
    "  -fxray-instruction-threshold=N  leave out functions of fewer instructions and no loop\n"
    "  -fxray-attr-list=FILE           choose functions by name or source file\n"
    "  -fno-xray-instrument            add no sleds\n\n"
    "Clang's other XRay flags are accepted too; LLVM's runtime is never linked. For a build for\n"
    "another CPU, set LUGE_LIBDIR to the folder with that CPU's libluge.\n\n"
    "examples:\n"
    "  luge cc clang -O2 app.c -o app\n"
    "  make CC=\"luge cc gcc\" CXX=\"luge cc g++\"\n";

/* A name such as `cc` or `mpicc` says nothing, so then the compiler is asked. */
static bool is_clang(const struct argv *compiler)
{
    const char *name = lbasename(compiler->list[compiler->count - 1]);
    if (strstr(name, "clang"))
        return true;
    if (strstr(name, "gcc") || strstr(name, "g++"))
        return false;

    struct argv probe = {0};
    ARGV_ADD(&probe, compiler->list[compiler->count - 1], "--version");
    FILE *output = scratch_file(NULL);
    if (argv_run(&probe, fileno(output), STDERR_FILENO) != 0)
        fail(EXIT_USAGE, "'%s' is no compiler; the form is `luge cc gcc ARGUMENTS`", name);
    free(probe.list);
    char *version = scratch_text(output);
    bool clang = strstr(version, "clang");
    if (!clang && !strstr(version, "Free Software Foundation"))
        fail(EXIT_USAGE, "'%s' is neither clang nor GCC, the compilers that `luge cc` runs", name);
    free(version);
    return clang;
}

static void add_arguments(const struct request *request, const struct argv *compiler, bool clang,
                          struct argv *command)
{
    link_add_first(request, command);
    argv_add_list(command, request->arguments.list);
    if (request->has_input) {
        if (clang)
            ARGV_ADD(command, "--start-no-unused-arguments");
        /* As -isystem, a folder such as /usr/include would upset the order of the system's. */
        ARGV_ADD(command, "-isystem", layout_xray_include_folder(), "-idirafter",
                 layout_include_folder());
        if (request->cache != CACHE_NONE && request->wants_sleds)
            cache_add_key(request, clang, command);
        if (clang && request->wants_sleds)
            clang_add_flags(request, command);
        if (clang)
            ARGV_ADD(command, "--end-no-unused-arguments");
        else
            gcc_add_flags(request, command);
    }
    link_add_last(request, compiler, command);
    argv_add_list(command, request->operands.list);
}

/* Whether the words take a good part of what Linux allows a command at the least. */
static bool is_long(const struct argv *words)
{
    enum { LONG_BYTES = 64 << 10 };
    size_t bytes = 0;
    for (size_t i = 0; i < words->count; i++)
        bytes += strlen(words->list[i]) + 1 + sizeof(char *);
    return bytes > LONG_BYTES;
}

int cc_command(int argc, char **argv)
{
    if (argc > 1 && is_one_of(argv[1], " --help -h "))
        return fputs(help, stdout) < 0;
    if (argc > 1 && strcmp(argv[1], GCC_STEP_FLAG) == 0)
        return gcc_step(argv + 2);
    if (argc < 2 || argv[1][0] == '-')
        fail(EXIT_USAGE, "name the compiler first, as in `luge cc gcc -O2 app.c -o app`");

    struct argv command = {0};
    while (argc > 2 && is_one_of(lbasename(argv[1]), " ccache sccache distcc icecc ")) {
        ARGV_ADD(&command, *++argv);
        argc--;
    }
    ARGV_ADD(&command, *++argv);
    argc--;
    bool clang = is_clang(&command);

    char **typed = argv;
    expandargv(&argc, &argv);
    struct request request = request_read(argv + 1);
    if (request.is_32_bit && request.has_input) {
        say("32-bit code cannot be traced, so it gets no sleds");
        request.wants_sleds = false;
        request.link = LINK_NOTHING;
    }
    link_fit_to_target(&request, command.list[command.count - 1]);
    request.cache = argv_find(&request.arguments, "-c") ? cache_find(&command) : CACHE_NONE;
    struct argv arguments = {0};
    add_arguments(&request, &command, clang, &arguments);

    /* What came in response files may be too long for a command line. A cache's server could not
     * open ours. */
    if (argv != typed && request.cache == CACHE_NONE && is_long(&arguments)) {
        char *path;
        FILE *file = scratch_file(&path);
        if (writeargv(arguments.list, file) != 0 || fflush(file) != 0)
            fail(EXIT_FAILURE, "cannot write a response file");
        struct argv direct = {0};
        ARGV_ADD(&direct, command.list[command.count - 1], concat("@", path, NULL));
        argv_exec(&direct);
    }
    argv_add_list(&command, arguments.list);
    argv_exec(&command);
}
