#include "tools/cc/link.h"

#include "tools/base/layout.h"
#include "tools/base/message.h"

#include <elf.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>

/* A build for another CPU keeps its sleds, which `luge record` can use there without a relink. */
void link_fit_to_target(struct request *request, const char *compiler)
{
    const char *target = request->target ? request->target : lbasename(compiler);
    uint16_t machine = after(target, "aarch64") || after(target, "arm64") ? EM_AARCH64
                       : after(target, "x86_64")                          ? EM_X86_64
                                                                          : EM_NONE;
    if (request->link == LINK_NOTHING || machine == EM_NONE)
        return;
    Elf64_Ehdr header;
    FILE *file = fopen(library_file("libluge.so"), "re");
    if (file && fread(&header, sizeof header, 1, file) == 1 && header.e_machine != machine) {
        say("libluge is not linked, as the one in %s is for another CPU; set LUGE_LIBDIR to the "
            "folder of one built for %s",
            layout_library_folder(), machine == EM_AARCH64 ? "AArch64" : "x86-64");
        request->link = LINK_NOTHING;
    }
    if (file)
        fclose(file);
}

/* libluge is first, so that its hooks come before those of the libraries that they wrap. */
void link_add_first(const struct request *request, struct argv *command)
{
    if (request->link == LINK_SHARED)
        ARGV_ADD(command, "-Wl,--push-state,--no-as-needed", "-Xlinker", library_file("libluge.so"),
                 "-Wl,--pop-state");
}

static bool mentions(const struct request *request, const char *text)
{
    for (size_t i = 0; i < request->arguments.count; i++)
        if (strstr(request->arguments.list[i], text))
            return true;
    return false;
}

/* What the linker that the compiler will start says of itself. The caller frees it. */
static char *linker_version(const struct request *request, const struct argv *compiler)
{
    struct argv probe = {0};
    ARGV_ADD(&probe, compiler->list[compiler->count - 1], "-Wl,--version");
    argv_add_list(&probe, request->linker_choice.list);
    FILE *output = scratch_file(NULL);
    argv_run(&probe, fileno(output), fileno(output));
    free(probe.list);
    return scratch_text(output);
}

static void suit_linker(const struct request *request, const struct argv *compiler,
                        struct argv *command)
{
    bool collects = mentions(request, "-gc-sections"), folds = mentions(request, "-icf");
    if (!collects && !folds)
        return;
    char *version = linker_version(request, compiler);
    /* gold does not tie a map to its function, and drops all that nothing refers to. The other
     * linkers need no reference, and with one GNU ld would keep unused functions. */
    if (collects && strstr(version, "GNU gold"))
        ARGV_ADD(command, "-Wl,-u,luge_kept_map", "-Xlinker", library_file("libluge-map.a"));
    /* mold drops the symbols of the functions that it folds, so no log could name them. */
    if (folds && (after(version, "mold ") || strstr(version, "\nmold ")))
        ARGV_ADD(command, "-Wl,--icf=none");
    free(version);
}

void link_add_last(const struct request *request, const struct argv *compiler, struct argv *command)
{
    if (request->link == LINK_NOTHING)
        return;
    if (request->link == LINK_SHARED)
        ARGV_ADD(command, "-Xlinker", "-rpath", "-Xlinker", layout_library_folder());
    if (request->link == LINK_STATIC || argv_find(command, "-static-libstdc++"))
        ARGV_ADD(command, "-Wl,--wrap=__cxa_begin_catch,-u,__wrap___cxa_begin_catch", "-Xlinker",
                 library_file("libluge-catch.a"));
    /* rustc ends its flags with -Bdynamic, and names the C library before ours. */
    if (request->link == LINK_STATIC)
        ARGV_ADD(command, "-Wl,--push-state,-Bstatic,-u,luge_start", "-Xlinker",
                 library_file("libluge.a"), "-Xlinker", library_file("libluge-needs.ld"),
                 request->names_libc ? "-Wl,-lc,--pop-state" : "-Wl,--pop-state");
    suit_linker(request, compiler, command);
}
