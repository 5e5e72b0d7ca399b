#include "tools/cc/request.h"

#include "tools/base/layout.h"
#include "tools/base/message.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <stdlib.h>
#include <unistd.h>

static const char options_with_value[] =
    " -o -x -D -U -I -L -l -A -B -F -T -u -e -z -MF -MT -MQ -MJ -include -include-pch -imacros"
    " -isystem -isystem-after -cxx-isystem -idirafter -iquote -iprefix -iwithprefix"
    " -iwithprefixbefore -isysroot -imultilib -ivfsoverlay -Xlinker -Xassembler -Xpreprocessor"
    " -Xclang -Xanalyzer -mllvm -target -resource-dir -rpath -specs -wrapper -aux-info -dumpbase"
    " -dumpbase-ext -dumpdir --param --sysroot --config --output --language --include"
    " --serialize-diagnostics ";
static const char options_without_link[] =
    " -c -S -E -M -MM -r -fsyntax-only --compile --assemble --preprocess --precompile --analyze"
    " -emit-ast --emit-static-lib -Wl,-r ";

/* These choose among LLVM's runtimes, or fill a table that nothing here reads. */
static bool is_for_llvm_runtime(const char *flag)
{
    return after(flag, "-fxray-modes=") ||
           is_one_of(flag, " -fxray-shared -fno-xray-shared -fxray-link-deps -fno-xray-link-deps"
                           " -fnoxray-link-deps -fxray-function-index -fno-xray-function-index ");
}

static void remove_flag(struct argv *flags, const char *flag)
{
    size_t kept = 0;
    for (size_t i = 0; i < flags->count; i++)
        if (strcmp(flags->list[i], flag) != 0)
            flags->list[kept++] = flags->list[i];
    flags->list[flags->count = kept] = NULL;
}

static void read_xray_flag(struct request *request, const char *flag)
{
    if (is_one_of(flag, " -fxray-instrument -fno-xray-instrument ")) {
        request->wants_sleds = after(flag, "-fxray");
    } else if (is_for_llvm_runtime(flag)) {
        return;
    } else if (after(flag, "-fno-")) {
        char *positive = concat("-f", after(flag, "-fno-"), NULL);
        remove_flag(&request->xray, positive);
        free(positive);
    } else {
        if (xray_flag_file(flag) && access(xray_flag_file(flag), R_OK) != 0)
            fail(EXIT_FAILURE, "%s: %s", flag, strerror(errno));
        ARGV_ADD(&request->xray, flag);
    }
}

const char *xray_flag_file(const char *flag)
{
    bool names_file = after(flag, "-fxray-attr-list=") || after(flag, "-fxray-never-instrument=") ||
                      after(flag, "-fxray-always-instrument=");
    return names_file ? strchr(flag, '=') + 1 : NULL;
}

const char *library_file(const char *name)
{
    const char *path = concat(layout_library_folder(), "/", name, NULL);
    if (access(path, R_OK) != 0)
        fail(EXIT_FAILURE, "%s is missing; install Luge again, or set LUGE_LIBDIR to its folder",
             path);
    return path;
}

static bool chooses_linker(const char *flag)
{
    return after(flag, "-fuse-ld=") || after(flag, "--ld-path=") || after(flag, "-B") ||
           after(flag, "--target=") || after(flag, "--gcc-toolchain=") || after(flag, "--config") ||
           after(flag, "-specs") || strcmp(flag, "-target") == 0;
}

/* A header is compiled but never linked, even without -c. */
static bool is_header(const char *path, const char *language)
{
    const char *suffix = strrchr(path, '.');
    if (strcmp(language, "none") != 0)
        return strstr(language, "-header");
    return suffix && is_one_of(suffix, " .h .hh .H .hp .hxx .hpp .HPP .h++ .tcc ");
}

struct request request_read(char **arguments)
{
    struct request request = {.wants_sleds = true};
    ARGV_ADD(&request.xray, "-fxray-instruction-threshold=1");
    const char *language = "none";
    bool has_link_input = false, is_static = false;
    bool default_libc = true;
    for (char **at = arguments; *at; at++) {
        const char *word = *at;
        if (strcmp(word, "--") == 0) {
            argv_add_list(&request.operands, at);
            has_link_input |= at[1] != NULL;
            break;
        }
        if (strcmp(word, "-fxray-instruction-threshold") == 0 && at[1])
            word = concat(word, "=", *++at, NULL);
        /* It only changes the speed, and GCC would start its assembler without our wrapper. */
        if (strcmp(word, "-pipe") == 0)
            continue;
        if (after(word, "-fxray-") || after(word, "-fno-xray-") || after(word, "-fnoxray-")) {
            read_xray_flag(&request, word);
            continue;
        }
        ARGV_ADD(&request.arguments, word);
        if (word[0] != '-' || !word[1]) {
            request.has_input = true;
            has_link_input |= !is_header(word, language);
            continue;
        }
        const char *value = word + 2;
        if (is_one_of(word, options_with_value)) {
            /* The compiler must complain, and not take a word of ours for the value. */
            if (!at[1])
                return (struct request){.arguments = request.arguments};
            ARGV_ADD(&request.arguments, value = *++at);
        }
        if (chooses_linker(word))
            ARGV_ADD(&request.linker_choice, word,
                     is_one_of(word, options_with_value) ? value : NULL);
        if (after(word, "-x"))
            language = value;
        has_link_input |= after(word, "-l") != NULL;
        request.names_libc |= after(word, "-l") && strcmp(value, "c") == 0;
        default_libc &= !is_one_of(word, " -nostdlib -nodefaultlibs -nolibc ");
        is_static |= is_one_of(word, " -static --static -static-pie --static-pie ");
        request.compiles_only |= is_one_of(word, options_without_link);
        if (is_one_of(word, " -m16 -m32 -mx32 -m64 -mabi=ilp32 -mabi=lp64 "))
            request.is_32_bit = !strstr(word, "64");
        if (after(word, "--target=") || strcmp(word, "-target") == 0)
            request.target = word[1] == '-' ? strchr(word, '=') + 1 : value;
    }
    request.has_input |= has_link_input;
    if (!request.compiles_only && has_link_input && (default_libc || request.names_libc))
        request.link = is_static ? LINK_STATIC : LINK_SHARED;
    return request;
}
