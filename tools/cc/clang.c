#include "tools/base/message.h"
#include "tools/cc/request.h"

#include <libiberty/libiberty.h>

/* What follows `prefix` in the last argument that has it, or NULL. */
static const char *last_value(const struct request *request, const char *prefix)
{
    for (size_t i = request->arguments.count; i-- > 0;)
        if (after(request->arguments.list[i], prefix))
            return after(request->arguments.list[i], prefix);
    return NULL;
}

static bool has_kcfi(const struct request *request)
{
    for (size_t i = 0; i < request->arguments.count; i++)
        if (after(request->arguments.list[i], "-fsanitize=") &&
            strstr(request->arguments.list[i], "kcfi"))
            return true;
    return false;
}

/* Clang accepts each of these flags beside XRay's, and then quietly breaks one or the other. */
static void settle_conflicts(const struct request *request, struct argv *command)
{
    const char *nops = last_value(request, "-fpatchable-function-entry=");
    if (nops && *nops != '0') {
        say("-fpatchable-function-entry is left out, as clang would write its nops in place of the "
            "entry sleds; -fno-xray-instrument keeps it");
        ARGV_ADD(command, "-fpatchable-function-entry=0");
    }
    /* A tail call that is checked would lose its jump. */
    if (has_kcfi(request))
        ARGV_ADD(command, "-fno-optimize-sibling-calls");

    const char *returns = last_value(request, "-mfunction-return=");
    const char *hardening = returns && strcmp(returns, "keep") != 0 ? "-mfunction-return" : NULL;
    for (size_t i = 0; i < request->arguments.count; i++)
        if (is_one_of(request->arguments.list[i], " -mlvi-cfi -mlvi-hardening -mseses "))
            hardening = request->arguments.list[i];
    if (hardening)
        say("%s does not protect the returns of functions with sleds, as clang writes a plain ret "
            "in each; -fno-xray-instrument keeps the protection",
            hardening);
}

/* The flags go past the driver, straight to the compiler proper. A driver that saw them would link
 * LLVM's runtime, and the flag that stops it is spelled differently from version to version.
 * sccache does not accept them that way, but it never stands in for a link. */
void clang_add_flags(const struct request *request, struct argv *command)
{
    settle_conflicts(request, command);
    if (request->cache == CACHE_SCCACHE) {
        ARGV_ADD(command, "-fxray-instrument");
        argv_add_list(command, request->xray.list);
        return;
    }
    ARGV_ADD(command, "-Xclang", "-fxray-instrument");
    for (char **flag = request->xray.list; *flag; flag++) {
        ARGV_ADD(command, "-Xclang", *flag);
        if (xray_flag_file(*flag))
            ARGV_ADD(command, "-Xclang", concat("-fdepfile-entry=", xray_flag_file(*flag), NULL));
    }
}
