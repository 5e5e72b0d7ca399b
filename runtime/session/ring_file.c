#include "runtime/session/ring_file.h"

#include "fdr/base/output.h"
#include "runtime/os/notice.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_TRIES = 10000 };

int ring_file_locate(struct session *session, const char *output)
{
    bool fits = !output || output_absolute(session->output, output);
    memcpy(session->path, session->output, PATH_MAX);
    return fits ? 0 : -ENAMETOOLONG;
}

/* A ring that this same process made is its log from before an exec. */
static int create_file(struct session *session)
{
    int fd = -EBUSY;
    for (int tries = session->is_forked; fd == -EBUSY && tries < NAME_TRIES; tries++) {
        char infix[32];
        snprintf(infix, sizeof infix, tries > 1 ? "%d-%d" : "%d", getpid(), tries);
        if (tries && !output_name_with(session->path, session->output, infix))
            return -ENAMETOOLONG;
        if (!pool_file_is_own(session->path))
            fd = output_create(session->path);
    }
    return fd;
}

static bool is_device(const char *path)
{
    struct stat file;
    return !lstat(path, &file) && S_ISCHR(file.st_mode);
}

int ring_file_create(struct session *session)
{
    struct pool_shape shape = session->shape;
    session->kind = SESSION_IN_MEMORY;
    if (!*session->output || is_device(session->output))
        return pool_create_in_memory(&session->pool, shape);

    int fd = create_file(session), error = fd;
    if (fd >= 0) {
        /* Most children soon exec or exit, so theirs grow as they fill. */
        uint64_t reserve = session->is_forked ? 0 : session->ring;
        error = output_room(fd) < reserve
                    ? -ENOSPC
                    : pool_create_in_file(&session->pool, shape, fd, session->path, reserve);
        if (error)
            unlink(session->path);
        close(fd);
    }
    if (!error) {
        if (!session->is_forked && strcmp(session->path, session->output) != 0)
            notice("%s is in use, so this process records to %s", session->output, session->path);
        session->kind = SESSION_IN_FILE;
        return 0;
    }
    if ((fd < 0 && session->origin != FROM_XRAY) ||
        (session->origin == FROM_CALL && !session->is_forked) || error == -ENOMEM)
        return error;
    if (fd >= 0)
        notice("%s cannot hold the ring, so a crash would lose it: %s", session->path,
               output_trouble(error));
    return pool_create_in_memory(&session->pool, shape);
}

bool ring_file_is_in_place(const struct session *session)
{
    struct stat file;
    return session->kind == SESSION_IN_FILE && !lstat(session->path, &file) &&
           file.st_dev == session->pool.device && file.st_ino == session->pool.inode;
}
