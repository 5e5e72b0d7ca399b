#include "tools/attach/process/target.h"

#include "tools/base/array.h"
#include "tools/base/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { READ_SIZE = 16 << 10, LOCK_LOOKS = 3000, LOCK_LOOK_US = 5000 };

struct target target;
const char *target_verb = "attach to";

void target_refuse(const char *format, ...)
{
    char cause[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    /* Much fails in a process that is ending. Reading its memory then gives 0, and no error. */
    if (target.memory > 0 && !pread(target.memory, &(char){0}, 1, 0))
        target_is_gone();
    fail(EXIT_FAILURE, "cannot %s process %d: %s", target_verb, target.pid, cause);
}

void target_is_gone(void)
{
    exit(EXIT_TARGET_GONE);
}

static int open_in_proc(pid_t pid, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

struct bytes process_file(pid_t pid, const char *name)
{
    static struct text contents;
    contents.size = 0;
    int fd = open_in_proc(pid, name, O_RDONLY);
    for (ssize_t size;
         fd >= 0 && (size = read(fd, text_room(&contents, READ_SIZE), READ_SIZE)) > 0;)
        contents.size += (size_t)size;
    if (fd >= 0)
        close(fd);
    return (struct bytes){text_string(&contents), contents.size};
}

const char *process_field(struct bytes file, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = file.start; (line = strchr(line, '\n'));) {
        if (strncmp(++line, key, length) != 0)
            continue;
        const char *colon = line + length + strspn(line + length, " ");
        if (*colon == ':')
            return colon + 1 + strspn(colon + 1, " \t");
    }
    return "";
}

pid_t *process_threads(pid_t pid, size_t *count)
{
    pid_t *tids = NULL;
    int fd = open_in_proc(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    *count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            ARRAY_ADD(tids, *count) = (pid_t)strtol(entry->d_name, NULL, 10);
    if (folder)
        closedir(folder);
    return tids;
}

static pid_t running_thread(pid_t pid)
{
    size_t count;
    pid_t *tids = process_threads(pid, &count), found = 0;
    for (size_t i = 0; !found && i < count; i++)
        if (!strchr("ZX", *process_field(process_file(tids[i], "status"), "State")))
            found = tids[i];
    free(tids);
    return found;
}

uint64_t process_stat_field(struct bytes stat, int number)
{
    /* The second is the name, which may hold anything. */
    const char *field = strrchr(stat.start, ')');
    for (int i = 2; field && i < number; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

static _Noreturn void refuse_denied(void)
{
    long scope = strtol(process_file(getpid(), "../sys/kernel/yama/ptrace_scope").start, NULL, 10);
    if (scope >= 3)
        target_refuse("Yama forbids ptrace until the next boot (kernel.yama.ptrace_scope is 3); "
                      "start it under `luge record`");
    long owner = strtol(process_field(process_file(target.pid, "status"), "Uid"), NULL, 10);
    if (scope && owner == geteuid())
        target_refuse("Yama restricts ptrace; run luge as root, or `sysctl "
                      "kernel.yama.ptrace_scope=0`");
    target_refuse("permission denied; run luge as root, with CAP_SYS_PTRACE if in a container");
}

void target_open(pid_t pid)
{
    target.pid = pid;
    if (!(target.tid = running_thread(pid)))
        target_is_gone();
    if ((target.memory = open_in_proc(target.tid, "mem", O_RDWR)) < 0) {
        if (errno == EACCES || errno == EPERM)
            refuse_denied();
        target_is_gone();
    }
    for (int looks = 0; flock(target.memory, LOCK_EX | LOCK_NB); looks++, usleep(LOCK_LOOK_US))
        if (looks == LOCK_LOOKS)
            target_refuse("another luge is at work on it; try again");
}

void target_read_mappings(void)
{
    char *rest = target.mapping_paths = strdup(process_file(target.tid, "maps").start);
    target.mappings = NULL;
    target.mapping_count = 0;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        struct mapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.is_readable = line[1] == 'r';
        mapping.is_code = line[3] == 'x';
        mapping.offset = strtoull(line + sizeof "rwxp", &line, 16);
        /* The device stands between. */
        mapping.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
        mapping.path = line + strspn(line, " ");
        ARRAY_ADD(target.mappings, target.mapping_count) = mapping;
    }
}

static int compare_with_mapping(const void *key, const void *item)
{
    const struct mapping *mapping = item;
    uint64_t address = *(const uint64_t *)key;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct mapping *target_mapping_at(uint64_t address)
{
    return target.mappings ? bsearch(&address, target.mappings, target.mapping_count,
                                     sizeof *target.mappings, compare_with_mapping)
                           : NULL;
}

bool target_read(uint64_t address, void *bytes, size_t size)
{
    return pread(target.memory, bytes, size, (off_t)address) == (ssize_t)size;
}

void target_write(uint64_t address, const void *bytes, size_t size)
{
    ssize_t written = pwrite(target.memory, bytes, size, (off_t)address);
    if (!written && size)
        target_is_gone();
    if (written != (ssize_t)size)
        target_refuse("the kernel does not let a debugger write to its memory; start it under "
                      "`luge record`");
}
