/* The one process that this one works on: its memory, and the files that it has loaded. Whatever
 * fails in this folder says why and ends this process, which leaves the other as it was. */
#ifndef TOOLS_ATTACH_TARGET_H
#define TOOLS_ATTACH_TARGET_H

#include "tools/base/text.h"

#include <elfutils/libdwfl.h>
#include <sys/stat.h>

/* X(name) for each function that we call, or that tells something of the process. */
/* clang-format off */
#define TARGET_SYMBOLS(X) \
    X(__errno_location) X(__libc_dlopen_mode) X(close) X(dlerror) X(dlopen) X(dlsym) \
    X(gnu_get_libc_version) X(memfd_create) X(pthread_create) X(pthread_detach) X(sched_yield)
/* clang-format on */
#define OTHER_SYMBOLS(X) \
    X(malloc) X(luge_attach_) X(luge_attach_thread_) X(luge_start) X(__sanitizer_set_report_path)

struct target_symbols {
#define SYMBOL_FIELD(name) uint64_t name##_at;
    TARGET_SYMBOLS(SYMBOL_FIELD) /* As glibc defines them. */
    OTHER_SYMBOLS(SYMBOL_FIELD)  /* From any file. */
};

struct mapping {
    uint64_t start, end, offset, inode;
    bool is_readable, is_code;
    char *path; /* Empty if it has none. */
};

enum module_kind { MODULE_ORDINARY, MODULE_LIBC, MODULE_LOADER, MODULE_ALLOCATOR, MODULE_LUGE };

struct module {
    const struct mapping *first, *last;
    enum module_kind kind;
    Dwfl_Module *unwinding;
    Elf *elf; /* NULL if it is no ELF file. */
    struct stat file;
    uint64_t bias;
};

struct target {
    pid_t pid;
    pid_t tid; /* Of a thread that runs: a main thread that has ended shows nothing in /proc. */
    int memory;
    struct mapping *mappings;
    size_t mapping_count;
    char *mapping_paths; /* The text that their paths point into. */
    struct module *modules;
    size_t module_count;
    const struct module *program;
    bool has_loader, program_has_allocator;
    struct target_symbols symbols;
    Dwfl *unwinder;
};

extern struct target target;

/* Opens its memory, and waits until no other `luge` works on it. */
void target_open(pid_t pid);

/* Reads the lists anew. Pointers into the old ones stay valid. */
void target_read_mappings(void);
void target_read_modules(void);

/* NULL if there is none. */
const struct mapping *target_mapping_at(uint64_t address);
const struct module *target_module_at(uint64_t address);

bool target_read(uint64_t address, void *bytes, size_t size);
/* Also to code. */
void target_write(uint64_t address, const void *bytes, size_t size);

/* The threads that there are now. Free the result. */
pid_t *process_threads(pid_t pid, size_t *count);

/* The contents of /proc/PID/NAME, valid until the next call; empty if it cannot be read. */
struct bytes process_file(pid_t pid, const char *name);

/* What follows "KEY:" in such a file, where a line starts with KEY; or an empty string. */
const char *process_field(struct bytes file, const char *key);

/* Numbered as in proc(5). UINT64_MAX if there is none. */
uint64_t process_stat_field(struct bytes stat, int number);

/* Says "cannot attach to process PID: " and the text. */
__attribute__((format(printf, 1, 2))) _Noreturn void target_refuse(const char *format, ...);

/* With this status and no message, since the process has ended or has called exec. */
enum { EXIT_TARGET_GONE = 3 };
_Noreturn void target_is_gone(void);

/* For the messages: "attach to" unless it is set. */
extern const char *target_verb;

#endif
