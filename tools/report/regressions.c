/* The verdict of --fail-above. */
#include "tools/base/message.h"
#include "tools/report/report.h"

#include <math.h>

/* A function that adds less than this share of the run fails no build, however much slower it is.
 */
#define LEAST_SHARE 0.001

bool say_regressions(const struct comparison *comparison, double limit_percent)
{
    double whole = 0;
    for (uint32_t i = 0; i < comparison->count; i++)
        whole += (double)profile_get(&comparison->other, i, SELF);
    /* The effect is counted in the shorter run's calls. */
    whole *= fmin(comparison->length_ratio, 1) / (double)comparison->other_trace->log_count;

    bool found = false;
    for (uint32_t i = 0; i < comparison->count; i++) {
        struct change change = comparison_change(comparison, i);
        if (!change.is_real || change.effect <= whole * LEAST_SHARE)
            continue;
        const char *name = comparison->functions[comparison_function(comparison, i)].name;
        bool is_new = isnan(change_percent(change));
        double percent = is_new ? 100 * change.effect / (whole * fmax(comparison->length_ratio, 1))
                                : change_percent(change);
        if (percent <= limit_percent)
            continue;
        say(is_new ? "%s is new, and adds %.1f%% to the run%s; the limit is %g%%"
                   : "%s is %.1f%% slower%s; the limit is %g%%",
            name, percent, change.is_by_waiting ? ", mostly by waiting" : "", limit_percent);
        found = true;
    }
    return found;
}
