/* `luge cc`: runs a compiler with the flags that add sleds and link libluge. */
#include "tools/base/layout.h"
#include "tools/base/message.h"
#include "tools/cc/request.h"
#include "tools/commands.h"

#include <elf.h>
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
    argv_add_list(&probe, compiler->list);
    ARGV_ADD(&probe, "--version");
    FILE *output = scratch_file(NULL);
    if (argv_run(&probe, fileno(output)) != 0)
        fail(EXIT_USAGE, "'%s' is no compiler; the form is `luge cc gcc ARGUMENTS`", name);
    free(probe.list);
    char *version = scratch_text(output);
    bool clang = strstr(version, "clang");
    if (!clang && !strstr(version, "Free Software Foundation"))
        fail(EXIT_USAGE, "'%s' is neither clang nor GCC, the compilers that `luge cc` runs", name);
    free(version);
    return clang;
}

static const char *library(const char *name)
{
    const char *path = concat(layout_library_folder(), "/", name, NULL);
    if (access(path, R_OK) != 0)
        fail(EXIT_FAILURE, "%s is missing; install Luge again, or set LUGE_LIBDIR to its folder",
             path);
    return path;
}

/* A build for another CPU keeps its sleds, which `luge record` can use there without a relink. */
static void fit_to_target(struct request *request, const char *compiler)
{
    if (request->is_32_bit && request->has_input) {
        say("32-bit code cannot be traced, so it gets no sleds");
        request->wants_sleds = false;
        request->link = LINK_NOTHING;
    }
    const char *target = request->target ? request->target : lbasename(compiler);
    uint16_t machine = after(target, "aarch64") || after(target, "arm64") ? EM_AARCH64
                       : after(target, "x86_64")                          ? EM_X86_64
                                                                          : EM_NONE;
    if (request->link == LINK_NOTHING || machine == EM_NONE)
        return;
    Elf64_Ehdr header;
    FILE *file = fopen(library("libluge.so"), "re");
    if (file && fread(&header, sizeof header, 1, file) == 1 && header.e_machine != machine) {
        say("libluge is not linked, as the one in %s is for another CPU; set LUGE_LIBDIR to the "
            "folder of one built for %s",
            layout_library_folder(), machine == EM_AARCH64 ? "AArch64" : "x86-64");
        request->link = LINK_NOTHING;
    }
    if (file)
        fclose(file);
}

static void add_arguments(const struct request *request, bool clang, struct argv *command)
{
    /* First, so that its hooks come before those of the libraries that they wrap. */
    if (request->link == LINK_SHARED)
        ARGV_ADD(command, "-Wl,--push-state,--no-as-needed", "-Xlinker", library("libluge.so"),
                 "-Wl,--pop-state");
    argv_add_list(command, request->arguments.list);
    if (request->has_input) {
        if (clang)
            ARGV_ADD(command, "--start-no-unused-arguments");
        /* As -isystem, a folder such as /usr/include would upset the order of the system's. */
        ARGV_ADD(command, "-isystem", layout_xray_include_folder(), "-idirafter",
                 layout_include_folder());
        if (clang && request->wants_sleds)
            clang_add_flags(request, command);
        if (clang)
            ARGV_ADD(command, "--end-no-unused-arguments");
        else
            gcc_add_flags(request, command);
    }
    if (request->link == LINK_SHARED)
        ARGV_ADD(command, "-Xlinker", "-rpath", "-Xlinker", layout_library_folder());
    if (request->link == LINK_STATIC ||
        (request->link == LINK_SHARED && argv_find(command, "-static-libstdc++")))
        ARGV_ADD(command, "-Wl,--wrap=__cxa_begin_catch,-u,__wrap___cxa_begin_catch", "-Xlinker",
                 library("libluge-catch.a"));
    if (request->link == LINK_STATIC)
        ARGV_ADD(command, "-Wl,-u,luge_start", "-Xlinker", library("libluge.a"), "-lelf", "-lz");
    argv_add_list(command, request->operands.list);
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
    fit_to_target(&request, command.list[command.count - 1]);
    struct argv arguments = {0};
    add_arguments(&request, clang, &arguments);

    /* What came in response files may be too long for a command line. */
    if (argv != typed) {
        char *path;
        FILE *file = scratch_file(&path);
        if (writeargv(arguments.list, file) != 0 || fflush(file) != 0)
            fail(EXIT_FAILURE, "cannot write a response file");
        ARGV_ADD(&command, concat("@", path, NULL));
    } else {
        argv_add_list(&command, arguments.list);
    }
    argv_exec(&command);
}
