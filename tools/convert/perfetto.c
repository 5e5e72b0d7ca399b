/* Perfetto's protobuf trace. Each batch starts afresh, with its own names and
 * clock, so that batches can be encoded on all cores. The field numbers are Perfetto's. */
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/base/parallel.h"
#include "tools/base/table.h"
#include "tools/convert/annotations.h"
#include "tools/convert/convert.h"
#include "tools/convert/protobuf.h"

#include <libdeflate.h>
#include <stdlib.h>

enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_COMPRESSED = 50,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
};
enum { ONLY_SEQUENCE = 1, STATE_CLEARED = 1 };
enum { DEFAULTS_EVENT = 11, DEFAULTS_CLOCK = 58 };
enum { SNAPSHOT_CLOCK = 1, CLOCK_ID = 1, CLOCK_TIME = 2, CLOCK_INCREMENTAL = 3 };
enum { BOOT_CLOCK = 6, SEQUENCE_CLOCK = 64 };
enum { INTERNED_NAME = 2, INTERNED_ANNOTATION_NAME = 3, NAME_ID = 1, NAME_TEXT = 2 };
enum { LOWER_BOUND_ID = 1, ESTIMATED_ID }; /* Of the annotations for BRIEF_FLAGS. */
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8
};
enum { PROCESS_PID = 1, PROCESS_NAME = 6, THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_COUNTER = 30
};
enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum {
    ANNOTATION_NAME_ID = 1,
    ANNOTATION_TRUTH = 2,
    ANNOTATION_NUMBER = 3,
    ANNOTATION_SIGNED = 4,
    ANNOTATION_REAL = 5,
    ANNOTATION_TEXT = 6,
    ANNOTATION_NAME = 10
};

/* A compressed packet has to stay under 512 KB. */
enum { COMPRESSED_AT_ONCE = 256 << 10, PLAIN_EVENT_ROOM = 64 };

#define PROCESS_TRACK(pid) (1ULL << 32 | (uint32_t)(pid))
#define COUNTER_TRACKS (1ULL << 63)

struct lane {
    _Alignas(64) struct text packets; /* Not yet compressed. */
    struct text *out;
    struct libdeflate_compressor *compressor;
    uint64_t now;
    uint64_t *ends; /* Of the calls that began in this batch and are open. */
    size_t open;
    struct table name_ids, counters;
};

struct perfetto {
    const struct trace *trace;
    struct destination *destination;
    struct lane lanes[PARALLEL_LANES];
};

static uint64_t track_of(const struct trace *trace, const struct thread *thread)
{
    return (uint64_t)(thread - trace->threads) + 1;
}

static void compress_packets(struct lane *lane)
{
    if (!lane->packets.size)
        return;
    if (!lane->compressor && !(lane->compressor = libdeflate_alloc_compressor(1)))
        fail(EXIT_FAILURE, "out of memory");
    size_t packet = message_start(lane->out, TRACE_PACKET);
    size_t field = message_start(lane->out, PACKET_COMPRESSED);
    size_t room = libdeflate_zlib_compress_bound(lane->compressor, lane->packets.size);
    char *to = text_room(lane->out, room);
    text_end_at(lane->out, to + libdeflate_zlib_compress(lane->compressor, lane->packets.start,
                                                         lane->packets.size, to, room));
    message_end(lane->out, field);
    message_end(lane->out, packet);
    lane->packets.size = 0;
}

static size_t packet_start(struct lane *lane)
{
    if (lane->packets.size >= COMPRESSED_AT_ONCE)
        compress_packets(lane);
    size_t packet = message_start(&lane->packets, TRACE_PACKET);
    field_number(&lane->packets, PACKET_SEQUENCE, ONLY_SEQUENCE);
    return packet;
}

static void add_clock(struct text *out, uint64_t id)
{
    size_t clock = message_start(out, SNAPSHOT_CLOCK);
    field_number(out, CLOCK_ID, id);
    field_number(out, CLOCK_TIME, 0);
    if (id == SEQUENCE_CLOCK)
        field_number(out, CLOCK_INCREMENTAL, true);
    message_end(out, clock);
}

static void add_interned(struct text *out, unsigned field, uint32_t id, const char *name)
{
    size_t entry = message_start(out, field);
    field_number(out, NAME_ID, id);
    field_text(out, NAME_TEXT, bytes_of(name));
    message_end(out, entry);
}

/* Forgets what the sequence knew, and sets its clock to 0. */
static void restart_sequence(struct lane *lane, uint64_t track)
{
    struct text *out = &lane->packets;
    size_t packet = packet_start(lane);
    field_number(out, PACKET_FLAGS, STATE_CLEARED);
    size_t defaults = message_start(out, PACKET_DEFAULTS);
    field_number(out, DEFAULTS_CLOCK, SEQUENCE_CLOCK);
    size_t event = message_start(out, DEFAULTS_EVENT);
    field_number(out, EVENT_TRACK, track);
    message_end(out, event);
    message_end(out, defaults);
    size_t snapshot = message_start(out, PACKET_CLOCK_SNAPSHOT);
    add_clock(out, BOOT_CLOCK);
    add_clock(out, SEQUENCE_CLOCK);
    message_end(out, snapshot);
    size_t interned = message_start(out, PACKET_INTERNED);
    add_interned(out, INTERNED_ANNOTATION_NAME, LOWER_BOUND_ID, "lower_bound");
    add_interned(out, INTERNED_ANNOTATION_NAME, ESTIMATED_ID, "estimated");
    message_end(out, interned);
    message_end(out, packet);
    lane->now = 0;
    table_free(&lane->name_ids);
    table_free(&lane->counters);
}

static inline char *put_brief_annotation(char *to, unsigned name_id)
{
    char *size = put_tag(to, EVENT_ANNOTATION, WIRE_BYTES);
    to = put_field(put_field(size + 1, ANNOTATION_NAME_ID, name_id), ANNOTATION_TRUTH, true);
    *size = (char)(to - size - 1);
    return to;
}

/* A begin with this name, or an end if it is 0. Nearly all events are such. */
static inline void add_plain_event(struct lane *lane, uint64_t time, uint32_t name_id,
                                   unsigned flags)
{
    if (lane->packets.size >= COMPRESSED_AT_ONCE)
        compress_packets(lane);
    char *packet = put_tag(text_room(&lane->packets, PLAIN_EVENT_ROOM), TRACE_PACKET, WIRE_BYTES);
    char *to = put_field(packet + 1, PACKET_TIMESTAMP, time - lane->now);
    char *event = put_tag(put_field(to, PACKET_SEQUENCE, ONLY_SEQUENCE), PACKET_EVENT, WIRE_BYTES);
    to = put_field(event + 1, EVENT_TYPE, name_id ? TYPE_BEGIN : TYPE_END);
    if (name_id)
        to = put_field(to, EVENT_NAME_ID, name_id);
    if (flags & CALL_LOWER_BOUND)
        to = put_brief_annotation(to, LOWER_BOUND_ID);
    if (flags & CALL_ESTIMATED)
        to = put_brief_annotation(to, ESTIMATED_ID);
    *event = (char)(to - event - 1);
    *packet = (char)(to - packet - 1);
    text_end_at(&lane->packets, to);
    lane->now = time;
}

struct open_event {
    size_t packet, event;
};

static struct open_event event_start(struct lane *lane, uint64_t time, uint64_t type)
{
    struct open_event event = {.packet = packet_start(lane)};
    field_number(&lane->packets, PACKET_TIMESTAMP, time - lane->now);
    lane->now = time;
    event.event = message_start(&lane->packets, PACKET_EVENT);
    field_number(&lane->packets, EVENT_TYPE, type);
    return event;
}

static void event_end(struct lane *lane, struct open_event event)
{
    message_end(&lane->packets, event.event);
    message_end(&lane->packets, event.packet);
}

static void add_annotation(struct text *out, const struct value *value)
{
    size_t annotation = message_start(out, EVENT_ANNOTATION);
    field_text(out, ANNOTATION_NAME, bytes_of(value->name));
    if (!value_is_number(value)) {
        struct text raw = {0};
        text_value_raw(&raw, value);
        field_text(out, ANNOTATION_TEXT, (struct bytes){text_string(&raw), raw.size});
        text_free(&raw);
    } else if (value->type == FDR_VALUE_FLOAT) {
        field_double(out, ANNOTATION_REAL, value->real);
    } else {
        field_number(out,
                     value->type == FDR_VALUE_BOOL     ? ANNOTATION_TRUTH
                     : value->type == FDR_VALUE_SIGNED ? ANNOTATION_SIGNED
                                                       : ANNOTATION_NUMBER,
                     value->number);
    }
    message_end(out, annotation);
}

static uint32_t intern_name(struct lane *lane, uint32_t function, const char *name)
{
    uint32_t id = (uint32_t)lane->name_ids.count + 1;
    table_set(&lane->name_ids, function, id);
    size_t packet = packet_start(lane), interned = message_start(&lane->packets, PACKET_INTERNED);
    add_interned(&lane->packets, INTERNED_NAME, id, name);
    message_end(&lane->packets, interned);
    message_end(&lane->packets, packet);
    return id;
}

static inline void begin_call(struct lane *lane, const struct batch *batch, const struct call *call,
                              const struct function *function)
{
    uint32_t name_id = table_get(&lane->name_ids, call->function);
    if (!name_id)
        name_id = intern_name(lane, call->function, function->name);
    lane->ends[lane->open++] = call->end;
    if (!needs_annotating(batch, call, function->partial)) {
        add_plain_event(lane, call->start, name_id, call->flags);
        return;
    }
    struct open_event event = event_start(lane, call->start, TYPE_BEGIN);
    field_number(&lane->packets, EVENT_NAME_ID, name_id);
    annotate_call(&lane->packets, add_annotation, batch, call, function->partial);
    event_end(lane, event);
}

static inline void end_calls(struct lane *lane, uint64_t until)
{
    while (lane->open && lane->ends[lane->open - 1] <= until)
        add_plain_event(lane, lane->ends[--lane->open], 0, 0);
}

static uint64_t counter_track(struct lane *lane, int32_t pid, struct bytes name)
{
    uint64_t uuid = (table_hash(name.start, name.size) + (uint32_t)pid) | COUNTER_TRACKS;
    if (table_get(&lane->counters, uuid))
        return uuid;
    table_set(&lane->counters, uuid, 1);
    struct text *out = &lane->packets;
    size_t packet = packet_start(lane), track = message_start(out, PACKET_TRACK);
    field_number(out, TRACK_UUID, uuid);
    field_number(out, TRACK_PARENT, PROCESS_TRACK(pid));
    field_text(out, TRACK_NAME, name);
    message_end(out, message_start(out, TRACK_COUNTER));
    message_end(out, track);
    message_end(out, packet);
    return uuid;
}

static void add_note(struct lane *lane, const struct thread *thread, const struct note *note)
{
    struct text *out = &lane->packets;
    end_calls(lane, note->time - (note->time > 0));
    if (note->kind == NOTE_COUNTER) {
        uint64_t track = counter_track(lane, thread->pid, note->name);
        struct open_event event = event_start(lane, note->time, TYPE_COUNTER);
        field_number(out, EVENT_TRACK, track);
        field_number(out, EVENT_COUNTER, note->value);
        event_end(lane, event);
        return;
    }
    bool is_slice = note->kind >= NOTE_FAULTS;
    struct open_event event = event_start(lane, note->time, is_slice ? TYPE_BEGIN : TYPE_INSTANT);
    field_text(out, EVENT_NAME, name_of_note(note));
    if (is_slice)
        field_bytes(out, EVENT_CATEGORY, bytes_of("wait"));
    annotate_note(out, add_annotation, note);
    event_end(lane, event);
    if (is_slice)
        add_plain_event(lane, note->time + note->length, 0, 0);
}

/* The ends of calls that outlast the batch stand at its end, early in the file: Perfetto sorts by
 * time, and an end closes whatever is innermost then. */
static void encode_batch(void *context, struct batch *batch)
{
    struct perfetto *perfetto = context;
    struct lane *lane = &perfetto->lanes[batch->lane];
    lane->out = &batch->output;
    lane->ends = array_resize(lane->ends, batch->call_count, sizeof *lane->ends);
    restart_sequence(lane, track_of(perfetto->trace, batch->thread));
    const struct note *note = batch->notes, *notes_end = note + batch->note_count;
    for (size_t i = 0; i <= batch->call_count; i++) {
        for (; note < notes_end && note->next_call == i; note++)
            if (note_is_shown(note))
                add_note(lane, batch->thread, note);
        if (i == batch->call_count)
            break;
        const struct call *call = &batch->calls[i];
        end_calls(lane, call->start);
        begin_call(lane, batch, call, &perfetto->trace->functions[call->function]);
    }
    end_calls(lane, UINT64_MAX);
    compress_packets(lane);
    destination_pack(perfetto->destination, &batch->output);
}

static void write_batch(void *context, struct batch *batch)
{
    destination_write_packed(((struct perfetto *)context)->destination, &batch->output);
}

static void describe_thread(struct lane *lane, const struct thread *thread, uint64_t uuid)
{
    struct text *out = &lane->packets;
    size_t packet = packet_start(lane), track = message_start(out, PACKET_TRACK);
    field_number(out, TRACK_UUID, PROCESS_TRACK(thread->pid));
    size_t inner = message_start(out, TRACK_PROCESS);
    field_number(out, PROCESS_PID, (uint32_t)thread->pid);
    field_text(out, PROCESS_NAME, bytes_of(thread->process_name));
    message_end(out, inner);
    message_end(out, track);
    message_end(out, packet);

    packet = packet_start(lane), track = message_start(out, PACKET_TRACK);
    field_number(out, TRACK_UUID, uuid);
    inner = message_start(out, TRACK_THREAD);
    field_number(out, THREAD_PID, (uint32_t)thread->pid);
    field_number(out, THREAD_TID, (uint32_t)thread->tid);
    field_text(out, THREAD_NAME, bytes_of(thread->name));
    message_end(out, inner);
    message_end(out, track);
    message_end(out, packet);
}

/* Warnings are instants on a track of their own. */
static void add_warnings(struct lane *lane, const struct trace *trace)
{
    struct text *out = &lane->packets;
    uint64_t uuid = trace->thread_count + 1;
    size_t packet = packet_start(lane), track = message_start(out, PACKET_TRACK);
    field_number(out, TRACK_UUID, uuid);
    field_text(out, TRACK_NAME, bytes_of("Luge's warnings"));
    message_end(out, track);
    message_end(out, packet);
    restart_sequence(lane, uuid);
    for (size_t i = 0; i < trace->warning_count; i++) {
        struct open_event event = event_start(lane, 0, TYPE_INSTANT);
        field_text(out, EVENT_NAME, bytes_of(trace->warnings[i]));
        event_end(lane, event);
    }
}

void write_perfetto(const struct trace *trace, struct destination *destination)
{
    struct perfetto perfetto = {.trace = trace, .destination = destination};
    struct text out = {0};
    struct lane *first = &perfetto.lanes[0];
    first->out = &out;
    restart_sequence(first, 0);
    for (size_t i = 0; i < trace->thread_count; i++)
        describe_thread(first, &trace->threads[i], track_of(trace, &trace->threads[i]));
    if (trace->warning_count)
        add_warnings(first, trace);
    compress_packets(first);
    destination_write(destination, &out);
    text_free(&out);
    trace_walk(trace, (struct consumer){encode_batch, write_batch, &perfetto});
    for (struct lane *lane = perfetto.lanes; lane < perfetto.lanes + PARALLEL_LANES; lane++) {
        text_free(&lane->packets);
        free(lane->ends);
        libdeflate_free_compressor(lane->compressor);
        table_free(&lane->name_ids);
        table_free(&lane->counters);
    }
}
