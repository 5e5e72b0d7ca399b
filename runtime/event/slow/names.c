#include "runtime/event/slow/names.h"

#include "runtime/event/own_work.h"
#include "runtime/event/track.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Context: the track is locked. */
static void set_name(struct track *track, int32_t tid, const char *name)
{
    const struct sink *sink = process.sink;
    if (!sink || track->epoch != sink->epoch || track->identity.tid != tid)
        return;
    memset(track->identity.name, 0, THREAD_NAME_SIZE);
    memcpy(track->identity.name, name, strnlen(name, THREAD_NAME_SIZE - 1));
    memcpy(track->segment->thread.name, track->identity.name, THREAD_NAME_SIZE);
}

struct change {
    pthread_t thread;
    const char *name;
};

static int change_name(void *pointer)
{
    const struct change *change = pointer;
    process_adopt_fork();
    /* Static TLS lies at the same distance from every thread's descriptor. */
    const struct self *owner = (void *)((uintptr_t)&self - pthread_self() + change->thread);
    struct track *track = *(struct track *const volatile *)&owner->home;
    if (!track || self.vforked)
        return 0;
    spin_take(&track->lock);
    if (track == owner->home)
        set_name(track, track->identity.tid, change->name);
    track_unlock(track);
    return 0;
}

void names_change(pthread_t thread, const char *name)
{
    own_work(change_name, &(struct change){thread, name});
}

void names_refresh_one(struct track *track)
{
    char path[64], name[THREAD_NAME_SIZE] = {0};
    int32_t tid = track->identity.tid;
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    ssize_t size = read(fd, name, sizeof name);
    close(fd);
    /* A locked track is about to read its own name. */
    if (size <= 0 || !spin_try(&track->lock))
        return;
    name[size - 1] = '\0';
    set_name(track, tid, name);
    track_unlock(track);
}

void names_refresh(void)
{
    FOR_EACH_TRACK(track)
        if (track->epoch == PEEK(*process.epoch) && track->chunk && !track->is_fiber)
            names_refresh_one(track);
}
