#include "tools/base/progress.h"

#include "fdr/base/clock.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { DELAY_MS = 300, STEP_MS = 100 };

#define ERASE_LINE "\r\033[K"

static bool forbidden, on_screen;

struct progress progress_start(const char *activity)
{
    /* The delay counts from the command's first work, however that is divided. */
    static uint64_t first_due;
    if (!activity || !isatty(STDERR_FILENO))
        return (struct progress){0};
    if (!first_due)
        first_due = clock_ns(CLOCK_MONOTONIC) + DELAY_MS * NS_PER_MS;
    return (struct progress){activity, first_due};
}

void progress_show(struct progress *progress, uint64_t done, uint64_t total)
{
    uint64_t now = progress->due && !forbidden ? clock_ns(CLOCK_MONOTONIC) : 0;
    if (now <= progress->due)
        return;
    fprintf(stderr, "\rluge: %s %" PRIu64 "%%", progress->activity, 100 * done / total);
    progress->due = now + STEP_MS * NS_PER_MS;
    on_screen = true;
}

void progress_erase(void)
{
    if (on_screen)
        fputs(ERASE_LINE, stderr);
    on_screen = false;
}

void progress_forbid(void)
{
    progress_erase();
    forbidden = true;
}
