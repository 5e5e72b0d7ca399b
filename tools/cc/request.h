/* What a compiler's command line asks for. */
#ifndef TOOLS_CC_REQUEST_H
#define TOOLS_CC_REQUEST_H

#include "tools/cc/argv.h"

enum runtime_link { LINK_NOTHING, LINK_SHARED, LINK_STATIC };
enum cache { CACHE_NONE, CACHE_CCACHE, CACHE_SCCACHE };

struct request {
    struct argv arguments;     /* All but XRay's flags, -pipe and the operands. */
    struct argv operands;      /* "--" and what follows it. */
    struct argv xray;          /* The flags that shape the sleds, in clang's spelling. */
    struct argv linker_choice; /* Those of the arguments that decide which linker runs. */
    bool has_input;
    bool compiles_only;
    bool wants_sleds;
    bool is_32_bit;
    bool names_libc;
    const char *target; /* The value of --target, or NULL. */
    enum runtime_link link;
    enum cache cache; /* The one that may answer in the compiler's place. */
};

/* `arguments` follow the compiler's name, with response files expanded. */
struct request request_read(char **arguments);

/* The file that an XRay flag names, or NULL. */
const char *xray_flag_file(const char *flag);

/* The path of a file beside libluge. Ends the process with a message if it is missing. */
const char *library_file(const char *name);

/* Append the flags that make each family of compilers emit sleds. */
void clang_add_flags(const struct request *request, struct argv *command);
void gcc_add_flags(const struct request *request, struct argv *command);

/* Runs one of the programs of GCC's driver. `arguments` follow the flag: XRay's flags, "--", and
 * the program's command line. */
#define GCC_STEP_FLAG "--gcc-step"
int gcc_step(char **arguments);

#endif
