#include "tools/top/tracks.h"

#include "tools/base/array.h"
#include "tools/base/table.h"

#include <stdlib.h>

struct tracks tracks;

static struct table by_serial;

struct track *track_of(uint32_t serial)
{
    uint32_t number = table_get(&by_serial, serial);
    return number ? &tracks.items[number - 1] : NULL;
}

struct track *track_add(uint32_t serial)
{
    struct track *track = &ARRAY_ADD(tracks.items, tracks.count);
    *track = (struct track){.segment = array_new(1, sizeof *track->segment)};
    table_set(&by_serial, serial, (uint32_t)tracks.count);
    return track;
}

void tracks_forget_if(bool (*is_done)(const struct track *track))
{
    size_t kept = 0;
    table_free(&by_serial);
    by_serial = (struct table){0};
    for (struct track *track = tracks.items; track < tracks.items + tracks.count; track++) {
        if (is_done(track)) {
            free(track->segment);
            free(track->open_ids);
            free(track->open_calls);
        } else {
            table_set(&by_serial, track->segment->thread.serial, (uint32_t)kept + 1);
            tracks.items[kept++] = *track;
        }
    }
    tracks.count = kept;
}
