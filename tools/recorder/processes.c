#include "tools/recorder/processes.h"

#include "fdr/base/bytes.h"
#include "tools/base/array.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEMORY_PREFIX "/memfd:" POOL_MEMORY_NAME
#define DELETED " (deleted)"

/* /proc may be missing, or be that of another namespace. */
static bool has_own_proc(void)
{
    char link[32] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

static bool remove_ending(char *text, const char *ending)
{
    size_t length = strlen(text), size = strlen(ending);
    bool ends_so = length >= size && !strcmp(text + length - size, ending);
    if (ends_so)
        text[length - size] = '\0';
    return ends_so;
}

static bool is_pool(char *line, ino_t inode, struct mapped_pool *found)
{
    char *path = strchr(line, '/'), *field = line;
    /* The fields are addresses, rights, offset, device and inode. */
    for (int i = 0; field && i < 4; i++)
        field = strchr(field + 1, ' ');
    if (!path || !field || !strstr(line, "s 00000000 "))
        return false;
    path[strcspn(path, "\n")] = '\0';
    remove_ending(path, DELETED);
    found->inode = strtoull(field, NULL, 10);
    found->is_in_memory = !strcmp(path, MEMORY_PREFIX);
    snprintf(found->path, sizeof found->path, "%s", path);
    /* Some file systems show another inode here than in stat(). */
    return found->is_in_memory ? !inode || inode == found->inode
                               : *basename(path) == '.' && remove_ending(path, ".ring");
}

static enum sighting look_in(ino_t inode, struct mapped_pool *found)
{
    char path[sizeof found->folder + sizeof "/maps"], *line = NULL;
    snprintf(path, sizeof path, "%s/maps", found->folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || errno == ESRCH ? PROCESS_GONE : PROCESS_HIDDEN;
    enum sighting sighting = PROCESS_GONE;
    for (size_t capacity = 0; sighting != PROCESS_HAS_POOL && getline(&line, &capacity, file) > 0;)
        sighting = is_pool(line, inode, found) ? PROCESS_HAS_POOL : PROCESS_LACKS_POOL;
    free(line);
    fclose(file);
    return sighting;
}

enum sighting process_look(pid_t pid, ino_t inode, struct mapped_pool *found)
{
    struct mapped_pool ignored;
    found = found ? found : &ignored;
    if (kill(pid, 0) && errno == ESRCH)
        return PROCESS_GONE;
    snprintf(found->folder, sizeof found->folder, "/proc/%d/task", pid);
    DIR *threads = has_own_proc() ? opendir(found->folder) : NULL;
    if (!threads)
        return PROCESS_HIDDEN;
    /* A main thread that has ended shows no memory. */
    enum sighting sighting = PROCESS_GONE;
    for (struct dirent *thread; sighting == PROCESS_GONE && (thread = readdir(threads));) {
        snprintf(found->folder, sizeof found->folder, "/proc/%d/task/%.16s", pid, thread->d_name);
        if (*thread->d_name != '.')
            sighting = look_in(inode, found);
    }
    closedir(threads);
    return sighting;
}

bool process_status(pid_t pid, struct process_status *status)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    *status = (struct process_status){.inner_pid = pid};
    while (fgets(line, sizeof line, file)) {
        const char *first = strchr(line, '\t'), *last = strrchr(line, '\t');
        if (first && starts_with(line, "State:"))
            status->is_stopped = first[1] == 'T' || first[1] == 't';
        if (first && starts_with(line, "PPid:"))
            status->parent = (pid_t)strtol(first, NULL, 10);
        if (first && starts_with(line, "NSpid:")) {
            status->inner_pid = (pid_t)strtol(last, NULL, 10);
            status->is_nested = first != last;
        }
    }
    fclose(file);
    return true;
}

void processes_for_each(bool (*visit)(pid_t pid, void *context), void *context)
{
    DIR *folder = opendir("/proc");
    bool goes_on = folder;
    for (struct dirent *entry; goes_on && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        goes_on = pid <= 0 || visit(pid, context);
    }
    if (folder)
        closedir(folder);
}

struct seen_process {
    pid_t pid, inner_pid;
    uint32_t space;
    bool is_nested;
};

static bool note_process(pid_t pid, void *context)
{
    struct finder *finder = context;
    struct process_status status;
    if (process_status(pid, &status))
        ARRAY_ADD(finder->seen, finder->count) = (struct seen_process){
            pid, status.inner_pid, members_space_of(finder->pool, pid), status.is_nested};
    return true;
}

pid_t finder_pid(struct finder *finder, union member_identity identity)
{
    if (!finder->knows_home)
        finder->is_at_home = members_space_of(finder->pool, 0) == SPACE_HOME || !has_own_proc();
    finder->knows_home = true;
    if (identity.space == SPACE_HOME && finder->is_at_home)
        return (pid_t)identity.pid;
    if (!has_own_proc())
        return -1;
    if (!finder->has_looked)
        processes_for_each(note_process, finder);
    finder->has_looked = true;
    pid_t found = 0;
    for (const struct seen_process *seen = finder->seen; seen < finder->seen + finder->count;
         seen++) {
        if (seen->inner_pid != identity.pid)
            continue;
        if (seen->space == identity.space && identity.space != SPACE_UNKNOWN)
            return seen->pid;
        if (identity.space == SPACE_UNKNOWN || (seen->space == SPACE_UNKNOWN && seen->is_nested))
            found = -1;
    }
    return found;
}

void finder_free(struct finder *finder)
{
    free(finder->seen);
}
