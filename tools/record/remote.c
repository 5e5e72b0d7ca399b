#include "tools/record/remote.h"

#include "fdr/base/output.h"
#include "fdr/pool/clock.h"
#include "fdr/pool/recorder.h"
#include "fdr/protocol/pool_options.h"
#include "fdr/protocol/questions.h"
#include "tools/base/message.h"
#include "tools/base/text.h"
#include "tools/recorder/processes.h"
#include "tools/recorder/values/added_args.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_NS (10 * NS_PER_SECOND)
#define LOOK_NS (50 * NS_PER_MS)

enum { POLL_US = 200, ANCESTORS_MAX = 64 };

static _Noreturn void refuse_stranger(pid_t pid)
{
    fail(EXIT_FAILURE,
         "permission denied: only root and the user who started its recording may control process "
         "%d",
         pid);
}

static _Noreturn void refuse_uncontrolled(pid_t pid)
{
    fail(EXIT_FAILURE,
         "process %d does not accept control; start it with LUGE_OPTIONS=control=1, or under "
         "`luge record --control`; or run `luge attach %d --control` beside it",
         pid, pid);
}

struct search {
    const struct mapped_pool *wanted;
    int fd;
    bool was_denied;
};

static void try_path(struct search *search, const char *folder, const char *name)
{
    struct text path = {0};
    struct stat file;
    text_format(&path, "%s%s", folder, name);
    if (search->fd < 0 && !stat(text_string(&path), &file) && S_ISREG(file.st_mode) &&
        (file.st_ino == search->wanted->inode || !search->wanted->inode))
        search->fd = open(path.start, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    search->was_denied |= search->fd < 0 && errno == EACCES;
    text_free(&path);
}

/* A pool in memory, or one whose file has been deleted, is open in its recorder. */
static bool try_descriptors(pid_t pid, void *context)
{
    struct search *search = context;
    char pattern[64], link[PATH_MAX];
    snprintf(pattern, sizeof pattern, "/proc/%d/comm", pid);
    FILE *file = fopen(pattern, "re");
    /* An emulator may stand in front of the name. */
    bool may_be_recorder = file && fgets(link, sizeof link, file) &&
                           (!strncmp(link, "luge", 4) || !strncmp(link, "qemu", 4));
    if (file)
        fclose(file);
    glob_t descriptors = {0};
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    if (may_be_recorder)
        glob(pattern, GLOB_NOSORT, NULL, &descriptors);
    for (size_t i = 0; i < descriptors.gl_pathc; i++) {
        ssize_t size = readlink(descriptors.gl_pathv[i], link, sizeof link - 1);
        link[MAX(size, 0)] = '\0';
        if (strstr(link, basename(search->wanted->path)))
            try_path(search, "", descriptors.gl_pathv[i]);
    }
    globfree(&descriptors);
    return search->fd < 0;
}

/* A shell that `luge record` runs has no pool itself. */
static void find_mapping(pid_t pid, struct mapped_pool *found)
{
    enum sighting sighting = process_look(pid, 0, found);
    if (sighting == PROCESS_GONE)
        fail(EXIT_FAILURE, "there is no process %d; `pgrep NAME` finds the right pid", pid);
    if (sighting == PROCESS_HIDDEN)
        refuse_stranger(pid);
    struct process_status status = {.parent = pid};
    for (int i = 0; sighting != PROCESS_HAS_POOL; i++) {
        if (i == ANCESTORS_MAX || !process_status(status.parent, &status) || status.parent <= 0)
            refuse_uncontrolled(pid);
        sighting = process_look(status.parent, 0, found);
    }
}

static int open_pool(pid_t pid, const struct mapped_pool *mapped)
{
    struct search search = {mapped, -1, false};
    char root[sizeof mapped->folder + sizeof "/root"];
    snprintf(root, sizeof root, "%s/root", mapped->folder);
    if (!mapped->is_in_memory) {
        try_path(&search, root, mapped->path);
        try_path(&search, "", mapped->path);
    }
    if (search.fd < 0)
        processes_for_each(try_descriptors, &search);
    if (search.fd < 0 && (search.was_denied || geteuid()))
        refuse_stranger(pid);
    if (search.fd < 0)
        fail(EXIT_FAILURE, "process %d has lost its recorder and its ring's file", pid);
    return search.fd;
}

static bool grow(struct pool *pool, uint64_t size)
{
    pool->image = members_add_visitor(pool);
    bool grown = pool->image && question_grow(pool, size);
    members_remove(pool, pool->image);
    return grown;
}

void remote_open(struct remote *remote, const char *pid_text)
{
    char *end;
    long number = strtol(pid_text, &end, 10);
    if (*end || number <= 0 || number > INT_MAX)
        fail(EXIT_USAGE, "'%s' is no process id; `pgrep NAME` finds one", pid_text);
    struct mapped_pool mapped;
    pid_t pid = remote->pid = (pid_t)number;
    find_mapping(pid, &mapped);
    remote->inode = mapped.inode;
    remote->fd = open_pool(pid, &mapped);
    int error = pool_open(&remote->pool, remote->fd);
    if (error == -EBADMSG)
        fail(EXIT_FAILURE, "process %d has another version of Luge; use that version's `luge`",
             pid);
    if (error)
        fail(EXIT_FAILURE, "cannot reach process %d: %s", pid, output_trouble(error));
    remote->pool.grow = grow;
    pool_follow_clock(&remote->pool);
    if (pool_has_ended(&remote->pool))
        fail(EXIT_FAILURE, "the recording of process %d has ended", pid);
    remote->options = (struct options){0};
    remote->options_text = pool_options_text(&remote->pool);
    if (!options_parse_plainly(&remote->options, remote->options_text) || !remote->options.control)
        refuse_uncontrolled(pid);
}

uint32_t remote_add_args(const struct remote *remote, const option_args *args)
{
    struct mapped_pool wanted = {0};
    struct search search = {&wanted, -1, false};
    snprintf(wanted.path, sizeof wanted.path, ADDED_ARGS_NAME, (uintmax_t)remote->inode);
    processes_for_each(try_descriptors, &search);
    if (search.fd < 0)
        fail(EXIT_FAILURE, "values take the recorder of process %d, which is gone or out of reach",
             remote->pid);
    uint32_t size = added_args_append(search.fd, args, ARGS_MAX - remote->options.args.count);
    close(search.fd);
    if (!size)
        fail(EXIT_FAILURE, "a recording can have %d values of `args`, in 64 KiB", ARGS_MAX);
    return size;
}

/* The process that was named, or else any that follows orders. */
static uint32_t choose_reporter(const struct remote *remote)
{
    struct process_status status = {.inner_pid = remote->pid};
    process_status(remote->pid, &status);
    uint32_t image = 0;
    struct finder finder = {.pool = &remote->pool};
    FOR_EACH_MEMBER(member, &remote->pool) {
        union member_identity identity = member_identity(member);
        if (!member->order || (image && identity.pid != status.inner_pid))
            continue;
        pid_t pid = finder_pid(&finder, identity);
        struct process_status other = {0};
        if (pid < 0 || (pid && process_look(pid, remote->inode, NULL) == PROCESS_HAS_POOL &&
                        process_status(pid, &other) && !other.is_stopped))
            image = identity.image;
    }
    finder_free(&finder);
    return image;
}

enum silence { WILL_ANSWER, IS_STOPPED, HAS_LEFT };

static enum silence explain_silence(const struct remote *remote, union member_identity identity)
{
    struct finder finder = {.pool = &remote->pool};
    pid_t pid = finder_pid(&finder, identity);
    finder_free(&finder);
    if (pid < 0)
        return WILL_ANSWER;
    enum sighting sighting = pid ? process_look(pid, remote->inode, NULL) : PROCESS_GONE;
    if (sighting == PROCESS_GONE || sighting == PROCESS_LACKS_POOL)
        return HAS_LEFT;
    struct process_status status;
    return process_status(pid, &status) && status.is_stopped ? IS_STOPPED : WILL_ANSWER;
}

static void await_member(const struct remote *remote, const struct pool_member *member,
                         uint32_t number, uint64_t deadline, struct answers *answers)
{
    union member_identity identity = member_identity(member);
    for (uint64_t next_look = clock_ns(CLOCK_MONOTONIC) + NS_PER_MS; member->order != number;
         usleep(POLL_US)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if (!member->order || member->identity != identity.word)
            return;
        if (now < next_look)
            continue;
        enum silence silence = explain_silence(remote, identity);
        if (silence != WILL_ANSWER || now >= deadline) {
            answers->silent += silence != HAS_LEFT;
            return;
        }
        next_look = now + LOOK_NS;
    }
    int result = member->result;
    bool is_first = !answers->processes++;
    answers->most_changed = MAX(answers->most_changed, result);
    answers->has_report |= identity.image == remote->pool.header->orders.reporter;
    if (is_first || (result != -ENOENT && (result < 0 || answers->error == -ENOENT)))
        answers->error = MIN(result, 0);
}

struct answers remote_order(struct remote *remote, const struct order *order)
{
    /* The recorder's lock is on the first byte. */
    fcntl(remote->fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = 1, .l_len = 1});
    uint32_t number = orders_give(&remote->pool, order, order ? 0 : choose_reporter(remote));
    if (!number)
        fail(EXIT_FAILURE,
             "the recording of process %d has no room for the globs; free some disk "
             "space, or use fewer",
             remote->pid);
    struct answers answers = {0};
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    FOR_EACH_MEMBER(member, &remote->pool)
        await_member(remote, member, number, deadline, &answers);
    return answers;
}
