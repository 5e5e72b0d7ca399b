#include "tools/top/watch.h"

#include "fdr/base/futex.h"
#include "tools/base/message.h"
#include "tools/record/recording.h"
#include "tools/top/live.h"
#include "tools/top/screen.h"

#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* The first look comes sooner, so that the screen is not empty for long. */
#define FIRST_LOOK_NS (250 * NS_PER_MS)

static struct {
    struct view *view;
    uint64_t duration_ns;
    pthread_t thread;
    _Atomic uint32_t stops; /* A futex. */
    _Atomic bool has_asked_to_end;
} watch;

static void ask_to_end(void)
{
    watch.has_asked_to_end = true;
    kill(getpid(), SIGTERM);
}

static void save_ring(struct text *notice)
{
    char path[PATH_MAX] = "", infix[32];
    struct log_totals totals = {0};
    struct output_draft draft;
    unsigned number = 0;
    do
        snprintf(infix, sizeof infix, "top-%u", ++number);
    while (output_name_with(path, recording.store.path, infix) && !access(path, F_OK));
    int error = output_draft(&draft, path);
    if (!error)
        error = output_publish(&draft,
                               pool_save(&recording.pool, draft.fd,
                                         (struct save_request){.spares_disk = true}, &totals),
                               false);
    if (error) {
        text_format(notice, "cannot write %s: %s", basename(path), output_trouble(error));
        return;
    }
    text_put(notice, "saved ");
    text_counted(notice, totals.calls, "call");
    text_format(notice, " in %s", basename(path));
    say("%s", text_string(notice));
}

static void serve_user(struct view *view)
{
    enum wish wish = screen_take_key(view);
    if (wish == WISH_TO_SAVE)
        save_ring(&view->notice);
    if (wish == WISH_TO_QUIT) {
        text_put(&view->notice, "ending");
        ask_to_end();
    }
    if (wish != WISH_NOTHING)
        screen_draw(view);
}

static void *run(void *unused)
{
    uint64_t start = clock_ns(CLOCK_MONOTONIC),
             next_look = watch.view ? FIRST_LOOK_NS : NS_PER_SECOND;
    while (!watch.stops) {
        uint64_t passed = clock_ns(CLOCK_MONOTONIC) - start;
        if (passed >= watch.duration_ns) {
            watch.duration_ns = UINT64_MAX;
            ask_to_end();
        } else if (passed >= next_look) {
            next_look = passed + NS_PER_SECOND;
            live_look();
            if (watch.view)
                screen_draw(watch.view);
        } else if (watch.view) {
            serve_user(watch.view);
        } else {
            futex_wait(&watch.stops, false, MIN(next_look, watch.duration_ns) - passed);
        }
    }
    return unused;
}

void watch_start(struct view *view, uint64_t duration_ns)
{
    watch.view = view;
    watch.duration_ns = duration_ns;
    live_start_clock();
    if (view) {
        screen_open();
        screen_draw(view);
    }
    watch.thread = recorder_thread(run, NULL);
}

bool watch_has_asked_to_end(void)
{
    return watch.has_asked_to_end;
}

void watch_stop(void)
{
    watch.stops = true;
    futex_wake_all(&watch.stops);
    pthread_join(watch.thread, NULL);
    screen_close();
}
