/* The binary log of XRay's basic mode; or, of a ring, the log that it would have been saved as. */
#include "fdr/read/rewrite.h"
#include "tools/base/message.h"
#include "tools/convert/convert.h"
#include "tools/trace/records.h"

enum { BASIC_VERSION = 3 };

struct raw {
    struct destination *destination;
    struct text out;
    uint64_t events;
};

static void add_records(void *context, const struct records *records)
{
    struct raw *raw = context;
    const struct record *last = records->items + records->count - 1;
    bool ends_in_event = last->kind >= RECORD_CUSTOM;
    size_t arguments = ends_in_event ? 0 : records->extra.size / sizeof(uint64_t);
    int32_t pid = records->thread->pid, tid = records->thread->tid;
    struct fdr_basic_record *to =
        (void *)text_room(&raw->out, (records->count + arguments) * sizeof *to);
    for (const struct record *record = records->items; record < last + !ends_in_event; record++)
        *to++ = (struct fdr_basic_record){.cpu = (uint8_t)record->cpu,
                                          .kind = record->kind,
                                          .id = record->id,
                                          .function = {record->ticks, tid, pid}};
    if (arguments)
        to[-1].kind = FDR_ENTER_WITH_ARGUMENT;
    for (size_t i = 0; i < arguments; i++) {
        uint64_t value;
        memcpy(&value, records->extra.start + i * sizeof value, sizeof value);
        *to++ = (struct fdr_basic_record){
            .type = FDR_BASIC_ARGUMENT, .id = last->id, .argument = {tid, pid, value}};
    }
    /* Luge opens threads with an empty event, which is one zero byte. */
    raw->events += ends_in_event && (records->extra.size > 1 || *records->extra.start);
    text_end_at(&raw->out, (char *)to);
    destination_write_if_full(raw->destination, &raw->out);
}

void write_raw(const struct trace *trace, bool by_time, struct destination *destination)
{
    const struct fdr_log *file = trace_file(trace, 0);
    struct raw raw = {.destination = destination};
    /* What a crash leaves may be a ring or a log, and gives the same either way. */
    bool is_of_a_crash = file->was_ring || fdr_find_block(file, FDR_BLOCK_DEATH);
    if (is_of_a_crash && trace_is_one_whole_log(trace)) {
        destination_copy(destination, file->fd);
    } else {
        bool was_basic =
            file->header.type == FDR_TYPE_BASIC && file->header.version <= BASIC_VERSION;
        struct fdr_header header = {.version = was_basic ? file->header.version : BASIC_VERSION,
                                    .flags =
                                        file->header.flags & (FDR_CONSTANT_TSC | FDR_NONSTOP_TSC),
                                    .ticks_per_second = file->header.ticks_per_second};
        text_add(&raw.out, &header, sizeof header);
        trace_records(trace, by_time, add_records, &raw);
        destination_write(destination, &raw.out);
    }
    if (raw.events)
        say("%ju events are left out, since basic mode has no record for them; -f yaml keeps them",
            (uintmax_t)raw.events);
    text_free(&raw.out);
}
