#include "tools/trace/input.h"

#include "fdr/base/clock.h"
#include "fdr/pool/files/link.h"
#include "fdr/protocol/options.h"
#include "fdr/read/log.h"
#include "tools/base/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *copy_to_file(struct input *input)
{
    static const char no_room[] =
        "it needs a temporary copy; set TMPDIR to a folder with room for it";
    int stream = input->fd;
    const char *failure = (input->fd = fdr_temporary_file()) < 0 ? no_room : NULL;
    char bytes[64 << 10];
    for (ssize_t size;
         !failure && (size = TEMP_FAILURE_RETRY(read(stream, bytes, sizeof bytes)));) {
        if (size < 0)
            failure = strerrordesc_np(errno);
        else if (write(input->fd, bytes, (size_t)size) != size)
            failure = no_room;
    }
    close(stream);
    return failure;
}

/* Goes from a recording's output to its ring. Just after the program's end, the recorder is still
 * writing the log; that is better than the ring, and is waited for. */
static const char *follow_link(struct input *input, const char *path)
{
    enum { LOOK_US = 1000, LOOKS = 3000 };
    for (int looks = 0, stale = 0;; looks++) {
        int ring = link_follow(path, input->fd);
        if (ring == -ENOENT)
            return NULL;
        if (ring < 0 && ring != -ESTALE)
            return "its ring may only be read by its owner";
        bool can_reopen = strcmp(path, "-") != 0;
        if (ring < 0 && (stale++ || !can_reopen))
            return "it only stands for the ring of a recording, which is no longer there; take the "
                   "log from where it was recorded, or make one with `luge snapshot`";
        bool takes_ring =
            ring >= 0 && (!can_reopen || looks == LOOKS || !link_is_being_saved(ring));
        close(input->fd);
        input->fd = ring;
        if (takes_ring)
            return NULL;
        if (ring >= 0) {
            close(ring);
            usleep(LOOK_US);
        }
        if ((input->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)) < 0)
            return strerrordesc_np(errno);
    }
}

static const char *prepare(struct input *input, const char *path)
{
    struct stat file;
    if (input->fd < 0 || fstat(input->fd, &file))
        return strerrordesc_np(errno);
    if (S_ISCHR(file.st_mode))
        return "it is a device or a terminal; name a file, or use a pipe";
    input->modified_ns =
        (uint64_t)file.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)file.st_mtim.tv_nsec;
    const char *failure = S_ISREG(file.st_mode) ? NULL : copy_to_file(input);
    if (failure || (failure = follow_link(input, S_ISREG(file.st_mode) ? path : "-")))
        return failure;
    ssize_t size = pread(input->fd, input->start, sizeof input->start, 0);
    if (size <= 0)
        return size ? strerrordesc_np(errno) : "it is empty";
    input->start_size = (size_t)size;
    return NULL;
}

bool input_open(struct input *input, const char *path)
{
    bool standard = !strcmp(path, "-");
    *input = (struct input){.name = standard ? "standard input" : path};
    input->fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool never_recorded = input->fd < 0 && errno == ENOENT && !strcmp(path, DEFAULT_OUTPUT);
    const char *failure = prepare(input, path);
    if (!failure)
        return true;
    say("cannot read %s: %s%s", input->name, failure,
        never_recorded ? "; name a log, or make one with `luge record -- COMMAND`" : "");
    if (input->fd >= 0)
        close(input->fd);
    return false;
}

bool input_is_blank(const char *path)
{
    struct stat file;
    if (!strcmp(path, "-") || stat(path, &file) || !S_ISREG(file.st_mode))
        return false;
    uint64_t start = 0; /* A ring gets these bytes last. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool blank = read(fd, &start, sizeof start) >= 0 && !start;
    close(fd);
    return blank;
}
