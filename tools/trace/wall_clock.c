#include "tools/trace/wall_clock.h"

#include "fdr/base/clock.h"
#include "tools/base/digits.h"

#include <ctype.h>
#include <stdlib.h>

enum omission { OMITS_NOTHING, OMITS_YEAR, OMITS_DATE };

static const struct form {
    const char *format;
    enum omission omits;
} forms[] = {
    {"%Y-%m-%dT%T", OMITS_NOTHING},
    {"%Y-%m-%d %T", OMITS_NOTHING},
    {"%Y/%m/%d %T", OMITS_NOTHING},
    {"%d %b %Y %T", OMITS_NOTHING},
    {"%d/%b/%Y:%T", OMITS_NOTHING},
    {"%b %d %T", OMITS_YEAR},
    {"%T", OMITS_DATE},
};

/* Takes a fraction of a second, if one stands here. */
static const char *read_fraction(const char *at, uint64_t *ns)
{
    *ns = 0;
    if ((*at != '.' && *at != ',') || !isdigit((unsigned char)at[1]))
        return at;
    uint64_t worth = NS_PER_SECOND;
    while (isdigit((unsigned char)*++at))
        *ns += (worth /= 10) * (uint64_t)(*at - '0');
    return at;
}

/* `zone` is NULL for local time. */
static time_t seconds_of(struct tm time, const struct tm *zone)
{
    return zone ? timegm(&time) - zone->tm_gmtoff : mktime(&time);
}

/* Tries the days or years around `near`, and both readings of an hour that summer time repeats. */
static time_t closest(struct tm time, enum omission omits, const struct tm *zone, time_t near)
{
    struct tm today;
    localtime_r(&near, &today);
    time_t best = -1;
    for (int step = -1; step <= 1; step++) {
        if (omits != OMITS_NOTHING)
            time.tm_year = today.tm_year + (omits == OMITS_YEAR ? step : 0);
        if (omits == OMITS_DATE) {
            time.tm_mon = today.tm_mon;
            time.tm_mday = today.tm_mday + step;
        }
        for (time.tm_isdst = 0; time.tm_isdst <= 1; time.tm_isdst++) {
            time_t seconds = seconds_of(time, zone);
            struct tm back;
            bool exists = zone || (localtime_r(&seconds, &back) && back.tm_isdst == time.tm_isdst);
            if (exists && (best < 0 || labs(seconds - near) < labs(best - near)))
                best = seconds;
        }
    }
    return best;
}

static time_t read_seconds(const char *text, time_t near, uint64_t *fraction)
{
    if (text[0] == '@' && isdigit((unsigned char)text[1])) {
        char *end;
        time_t seconds = strtol(text + 1, &end, 10);
        return *read_fraction(end, fraction) ? -1 : seconds;
    }
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        struct tm time = {0}, zone = {0};
        const char *at = strptime(text, form->format, &time);
        if (!at)
            continue;
        at = read_fraction(at, fraction);
        at += strspn(at, " ");
        const char *end = !strcmp(at, "UTC") ? "" : *at ? strptime(at, "%z", &zone) : at;
        if (end && !*end)
            return closest(time, form->omits, *at ? &zone : NULL, near);
    }
    return -1;
}

bool wall_clock_parse(const char *text, uint64_t near, uint64_t *ns)
{
    uint64_t fraction = 0;
    time_t seconds = read_seconds(text, (time_t)(near / NS_PER_SECOND), &fraction);
    *ns = (uint64_t)seconds * NS_PER_SECOND + fraction;
    return (uint64_t)seconds < UINT64_MAX / NS_PER_SECOND;
}

static void format_local(char *to, size_t size, const char *format, uint64_t ns)
{
    struct tm local;
    strftime(to, size, format, localtime_r(&(time_t){(time_t)(ns / NS_PER_SECOND)}, &local));
}

void text_wall_clock(struct text *text, uint64_t ns)
{
    static _Thread_local char second[sizeof "2025-06-30T14:30:05."];
    static _Thread_local uint64_t second_shown = UINT64_MAX;
    if (second_shown != ns / NS_PER_SECOND)
        format_local(second, sizeof second, "%FT%T.", ns);
    second_shown = ns / NS_PER_SECOND;
    char *to = mempcpy(text_room(text, sizeof second + DIGITS_ROOM), second, sizeof second - 1);
    to = put_three_digits(put_three_digits(to, ns / 1000000 % 1000), ns / 1000 % 1000);
    text_end_at(text, put_three_digits(to, ns % 1000));
}

void text_time_zone(struct text *text, uint64_t ns)
{
    char zone[sizeof "+0000"] = "";
    format_local(zone, sizeof zone, "%z", ns);
    text_put(text, zone);
}
