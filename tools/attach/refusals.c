#include "tools/attach/refusals.h"

#include "tools/attach/arch/arch.h"
#include "tools/attach/process/target.h"
#include "tools/attach/seccomp.h"
#include "tools/names/elf_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INSTEAD "start it under `luge record`"

static bool has_section(const char *name)
{
    return elf_file_section(&(struct elf_file){target.program->elf, -1}, name).size;
}

static bool has_variable(const char *start)
{
    struct bytes all = process_file(target.tid, "environ");
    for (const char *each = all.start; each < all.start + all.size; each += strlen(each) + 1)
        if (starts_with(each, start) && each[strlen(start)])
            return true;
    return false;
}

static void check_program(void)
{
    const struct target_symbols *symbols = &target.symbols;
    GElf_Ehdr header;
    if (!target.program || !gelf_getehdr(target.program->elf, &header) ||
        header.e_machine != attach_arch.machine || header.e_ident[EI_CLASS] != ELFCLASS64)
        target_refuse("it is no 64-bit program for this CPU; choose another process");
    if (has_section(".go.buildinfo") || has_section(".gopclntab"))
        target_refuse(
            "it is a Go program, whose stacks are too small for Luge; use `go tool trace`");
    if (!symbols->gnu_get_libc_version_at && target.has_loader)
        target_refuse("it runs on musl or the like, and libluge needs glibc; build it for glibc");
    if (!symbols->gnu_get_libc_version_at)
        target_refuse("it is linked statically, and cannot load libluge; link it dynamically, or "
                      "build it with `luge cc` and " INSTEAD);
    if (symbols->__sanitizer_set_report_path_at)
        target_refuse("it runs with a sanitizer, which must know of every thread; " INSTEAD);
    if (!symbols->memfd_create_at)
        target_refuse("its glibc is older than Luge can run on");
    if (!symbols->luge_attach__at && (symbols->luge_start_at || has_section(".note.luge")))
        target_refuse("it has another version of Luge in it, or a stripped libluge.a; " INSTEAD);
}

void refuse_if_untouchable(void)
{
    struct bytes status = process_file(target.tid, "status");
    long tracer = strtol(process_field(status, "TracerPid"), NULL, 10);
    if (tracer)
        target_refuse("process %ld traces it already; end that debugger or tracer first", tracer);
    if (*process_field(status, "State") == 'T')
        target_refuse("it is stopped; `kill -CONT %d` lets it go on", target.pid);
    seccomp_check();
}

void refuse_if_unfit(void)
{
    if (syscall(SYS_pidfd_getfd, -1, -1, 0) && errno != EBADF)
        target_refuse("that takes Linux 5.6's pidfd_getfd(), and CAP_SYS_PTRACE in a container; "
                      "or " INSTEAD);
    check_program();
    /* The loading of libluge would start that recording. */
    if (!target.symbols.luge_attach__at &&
        (has_variable("LUGE_OPTIONS=") || has_variable("XRAY_OPTIONS=")))
        target_refuse("it has LUGE_OPTIONS or XRAY_OPTIONS in its environment; start it without "
                      "them, or under `luge record`");
    refuse_if_untouchable();
}
