#include "runtime/session/control.h"

#include "runtime/os/lock.h"
#include "runtime/sites/choices.h"
#include "runtime/sites/toggles.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { GLOBS_SIZE_MAX = 256 << 20, RATE_SPAN_US = 100000, NAMES_LISTED = 20, TIDYINGS = 20 };

/* Some calls, such as main(), never end. */
static int tidyings_left;

static int tidy(void *unused)
{
    (void)unused;
    tidyings_left = toggles_left_exits_on() ? tidyings_left - 1 : 0;
    return tidyings_left ? modules_update(choices_repeat, NULL) : 0;
}

void control_tidy(void)
{
    if (tidyings_left && *process.epoch >= EPOCH_FIRST)
        locked_call(tidy, NULL);
}

static int apply(void *request)
{
    tidyings_left = TIDYINGS;
    return process.session ? modules_update(choices_switch, request) : -ESRCH;
}

/* Only a memfd has seals, and reading one never blocks. */
static char *read_globs(int fd, option_globs *globs)
{
    struct stat file;
    if (fcntl(fd, F_GET_SEALS) < 0 || fstat(fd, &file) || file.st_size > GLOBS_SIZE_MAX)
        return NULL;
    size_t size = (size_t)file.st_size, count = 0;
    char *text = calloc(size + 1, 1);
    if (text && pread(fd, text, size, 0) == (ssize_t)size) {
        for (size_t at = 0; at < size; at += strlen(text + at) + 1)
            count++;
        globs->items = calloc(count + 1, sizeof *globs->items);
    }
    for (size_t at = 0; globs->items && at < size; at += strlen(text + at) + 1)
        globs->items[globs->count++] = text + at;
    return text;
}

static int toggle(bool on, int fd, struct control_reply *reply)
{
    option_globs globs = {0};
    char *text = fd >= 0 ? read_globs(fd, &globs) : NULL;
    struct switch_request request = {fd >= 0 ? &globs : NULL, on, NULL};
    int result = fd >= 0 && !globs.items ? -EPROTO : locked_call(apply, &request);
    if (request.unmatched)
        snprintf(reply->text, sizeof reply->text, "%s", request.unmatched);
    free(globs.items);
    free(text);
    return result;
}

static int snapshot(struct session *session, uint64_t last_ns, int fd, struct control_reply *reply)
{
    uint64_t now = ticks_now(), span = fdr_clock_ticks(&session->clock, last_ns);
    tracks_refresh_names();
    return session_write(session, fd,
                         (struct save_request){.since = last_ns && span < now ? now - span : 0},
                         &reply->totals);
}

/* A short list only: a long one says less than its count. */
static void list_names(char *names, size_t room)
{
    size_t used = 0;
    FOR_EACH_MODULE(module) {
        for (uint32_t i = 0; i < module->map.function_count && used < room; i++)
            if (live_groups(&module->code, i) & LIVE_ENTRIES)
                used += (size_t)snprintf(names + used, room - used, "%s",
                                         sled_map_name(&module->map, i)) +
                        1;
    }
    if (used >= room)
        *names = '\0';
}

static int count_functions(void *pointer)
{
    struct control_reply *reply = pointer;
    int error = modules_update(NULL, NULL);
    struct choice_counts counts = choices_count();
    reply->status.functions = modules_function_count();
    reply->status.on = counts.on;
    reply->status.throttled = counts.throttled;
    if (counts.on <= NAMES_LISTED)
        list_names(reply->names, sizeof reply->names);
    snprintf(reply->text, sizeof reply->text, "%s", session_options_text());
    return error;
}

static int status(const struct session *session, struct control_reply *reply)
{
    const struct pool *pool = &session->pool;
    const struct pool_header *header = pool->header;
    uint64_t before = pool_count_calls(pool), start = ticks_now();
    usleep(RATE_SPAN_US);
    uint64_t calls = MAX(pool_count_calls(pool), before), now = ticks_now();
    bool keeps_all = pool->shape.flags == POOL_DRAINED || !pool->shape.flags;
    uint64_t since = MAX(header->overwritten_until, session->clock.origin.ticks);
    reply->status = (struct control_status){
        .calls = calls,
        .calls_per_second = scale(calls - before, session->clock.ticks_per_second, now - start),
        .ring_bytes = keeps_all ? 0 : (uint64_t)pool->shape.chunk_count * pool->shape.chunk_size,
        .covered_ns = fdr_clock_ns(&session->clock, now - MIN(since, now)),
        .lost_calls = header->lost_calls,
        .lost_events = header->lost_events,
        .overwritten_calls = header->overwritten_calls,
        .slow_calls = header->slow_calls,
    };
    return locked_call(count_functions, reply);
}

void control_answer(const struct control_request *request, int fd, struct control_reply *reply)
{
    session_adopt_fork();
    struct session *session = session_hold();
    if (!session)
        reply->result = -ESRCH;
    else if (request->verb == CONTROL_ON || request->verb == CONTROL_OFF)
        reply->result = toggle(request->verb == CONTROL_ON, fd, reply);
    else if (request->verb == CONTROL_SNAPSHOT)
        reply->result = snapshot(session, request->last_ns, fd, reply);
    else if (request->verb == CONTROL_STATUS)
        reply->result = status(session, reply);
    session_drop(session);
}
