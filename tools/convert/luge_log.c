/* Turns a trace's calls back into records, so that a log can be cut and stay a log. */
#include "fdr/read/log.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/convert/convert.h"
#include "tools/convert/luge_blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { SEGMENT_SIZE = 64 << 10 };

struct log_maker {
    const struct trace *trace;
    uint32_t *ids;
    bool *written;                 /* By function. */
    const struct trigger *trigger; /* A log has room for one: the first whose call it holds. */
    const struct thread *thread;
    struct fdr_thread identity;
    uint64_t now;          /* The time of its last record. */
    struct text records;   /* Of the open segment. */
    size_t estimates_at;   /* Where in them the last FDR_NOTE_ESTIMATES stands, */
    uint32_t estimate_bit; /* and its bit for the next record; 0 if it has no more. */
    struct open_call {
        struct call call;
        size_t results_size;
    } *open;
    struct text results; /* The open calls' results, as records. */
    size_t depth;
    struct fdr_writer writer;
};

static void end_segment(struct log_maker *maker)
{
    if (maker->records.size)
        fdr_write_records(&maker->writer, maker->records.start, maker->records.size);
    maker->records.size = maker->estimate_bit = 0;
}

static void start_segment(struct log_maker *maker, uint64_t time)
{
    end_segment(maker);
    maker->now = time;
    fdr_write_thread(&maker->writer, &maker->identity, FIRST_TICK + time, 0);
}

/* Moves on to the next record's time, and returns its delta. */
static inline uint32_t advance(struct log_maker *maker, uint64_t time)
{
    time = MAX(time, maker->now);
    if (time - maker->now > INT32_MAX || maker->records.size >= SEGMENT_SIZE)
        start_segment(maker, time);
    uint32_t delta = (uint32_t)(time - maker->now);
    maker->now = time;
    return delta;
}

static void add_wrap(struct log_maker *maker, enum fdr_note note, uint64_t count)
{
    struct fdr_tsc_wrap wrap = fdr_note(FIRST_TICK + maker->now, note, (uint32_t)count);
    text_add(&maker->records, &wrap, sizeof wrap);
}

/* For each record that FDR_NOTE_ESTIMATES counts, before any note that speaks of it. */
static inline void note_estimate(struct log_maker *maker, bool is_estimated)
{
    if (is_estimated && !maker->estimate_bit) {
        maker->estimates_at = maker->records.size;
        maker->estimate_bit = 1;
        add_wrap(maker, FDR_NOTE_ESTIMATES, 0);
    }
    if (is_estimated)
        ((struct fdr_tsc_wrap *)(maker->records.start + maker->estimates_at))->count |=
            maker->estimate_bit;
    maker->estimate_bit <<= 1;
}

static inline void add_function(struct log_maker *maker, const struct call *call,
                                enum fdr_function_kind kind, uint64_t time, enum fdr_note note)
{
    uint32_t delta = advance(maker, time);
    size_t size = maker->records.size;
    note_estimate(maker,
                  call->flags & (fdr_is_exit(kind) ? CALL_ESTIMATED_END : CALL_ESTIMATED_START));
    if (note)
        add_wrap(maker, note, 1);
    struct fdr_function record =
        fdr_function(maker->ids[call->function], kind, maker->records.size > size ? 0 : delta);
    text_add(&maker->records, &record, sizeof record);
}

/* Its payload is the two parts in a row. Fills in its sizes. */
static void put_event(struct text *records, struct fdr_event event, struct bytes first,
                      struct bytes second)
{
    uint32_t size = (uint32_t)(first.size + second.size);
    event.size = (int32_t)MAX(size, 1);
    event.given_size = MAX(size, event.given_size);
    text_add(records, &event, sizeof event);
    text_add(records, first.start, first.size);
    text_add(records, second.start, second.size);
    text_add(records, "", !size);
}

static void add_event(struct log_maker *maker, const struct note *note, enum fdr_payload payload,
                      struct bytes first, struct bytes second)
{
    struct fdr_event event = {.type = note->kind == NOTE_TYPED ? FDR_TYPED_EVENT : FDR_CUSTOM_EVENT,
                              .delta =
                                  note_stands_alone(note) ? (int32_t)advance(maker, note->time) : 0,
                              .event_type = note->kind == NOTE_TYPED ? (uint16_t)note->value : 0,
                              .payload = payload,
                              .given_size = note->cut_from};
    put_event(&maker->records, event, first, second);
}

static void add_mark(struct log_maker *maker, const struct note *note)
{
    struct text name = {0};
    text_add(&name, note->name.start, note->name.size);
    text_add(&name, "", 1);
    add_event(maker, note, FDR_PAYLOAD_MARK, (struct bytes){name.start, name.size}, note->data);
    text_free(&name);
}

/* A wait lasts from the time before its note to the note's own. */
static void add_delay(struct log_maker *maker, const struct note *note)
{
    if (advance(maker, note->time))
        add_wrap(maker, FDR_NOTE_NONE, 0);
    note_estimate(maker, note->is_estimated);
    maker->now = MAX(maker->now, note->time + note->length);
    add_wrap(maker, format_note_of(note->kind), note->value);
}

static void add_note(struct log_maker *maker, const struct note *note)
{
    const struct bytes nothing = {0}, value = {(const char *)&note->value, sizeof note->value};
    switch (note->kind) {
    case NOTE_ARGUMENT:
        text_add(&maker->records,
                 &(struct fdr_number){.type = FDR_CALL_ARGUMENT, .value = note->value},
                 FDR_METADATA_SIZE);
        break;
    case NOTE_DETAIL:
        add_event(maker, note, FDR_PAYLOAD_DETAIL, note->data, nothing);
        break;
    case NOTE_MARK:
        add_mark(maker, note);
        break;
    case NOTE_COUNTER:
        add_event(maker, note, FDR_PAYLOAD_COUNTER, value, note->name);
        break;
    case NOTE_CUSTOM:
    case NOTE_TYPED:
        add_event(maker, note, FDR_PAYLOAD_USER, note->data, nothing);
        break;
    case NOTE_LOST:
    case NOTE_RUNNER:
        advance(maker, note->time);
        add_wrap(maker, note->kind == NOTE_LOST ? FDR_NOTE_LOST : FDR_NOTE_RUNNER, note->value);
        break;
    default:
        add_delay(maker, note);
    }
}

static inline void leave_down_to(struct log_maker *maker, size_t depth)
{
    while (maker->depth > depth) {
        const struct open_call *open = &maker->open[--maker->depth];
        const struct call *call = &open->call;
        if (open->results_size) {
            maker->results.size -= open->results_size;
            text_add(&maker->records, maker->results.start + maker->results.size,
                     open->results_size);
        }
        enum fdr_note note = call->flags & CALL_CLIPPED_END ? FDR_NOTE_CLIPPED
                             : call->flags & CALL_ABANDONED ? FDR_NOTE_ABANDONED
                                                            : FDR_NOTE_NONE;
        add_function(maker, call, call->flags & CALL_LOWER_BOUND ? FDR_TAIL_EXIT : FDR_EXIT,
                     call->end, note);
    }
}

static void look_for_trigger(struct log_maker *maker, const struct call *call)
{
    for (size_t i = 0; i < maker->trace->trigger_count && !maker->trigger; i++) {
        const struct trigger *trigger = &maker->trace->triggers[i];
        if (trigger->thread == maker->thread && trigger->function == call->function &&
            call->start < trigger->end && call->end > trigger->start)
            maker->trigger = trigger;
    }
}

static void enter(struct log_maker *maker, const struct batch *batch, const struct call *call)
{
    bool has_argument = call->note_count && batch->notes[call->first_note].kind == NOTE_ARGUMENT;
    add_function(maker, call, has_argument ? FDR_ENTER_WITH_ARGUMENT : FDR_ENTER, call->start,
                 call->flags & CALL_CLIPPED_START ? FDR_NOTE_CARRIED : FDR_NOTE_NONE);
    for (size_t i = 0; i < call->note_count; i++)
        add_note(maker, &batch->notes[call->first_note + i]);
    maker->written[call->function] = true;
    look_for_trigger(maker, call);
    size_t size = maker->results.size;
    for (const struct payload *payload = call_extra(batch, call)->first_payload; payload;
         payload = payload->next)
        put_event(payload->kind == FDR_PAYLOAD_RESULTS ? &maker->results : &maker->records,
                  (struct fdr_event){.type = FDR_CUSTOM_EVENT, .payload = payload->kind},
                  payload->data, (struct bytes){0});
    ARRAY_ADD(maker->open, maker->depth) = (struct open_call){*call, maker->results.size - size};
}

static void end_thread(struct log_maker *maker)
{
    leave_down_to(maker, 0);
    end_segment(maker);
}

static void start_thread(struct log_maker *maker, const struct thread *thread)
{
    end_thread(maker);
    const struct thread *last = maker->thread;
    struct fdr_thread *identity = &maker->identity;
    if (!last || last->pid != thread->pid ||
        strcmp(last->process_name, thread->process_name) != 0) {
        struct fdr_process_block process = {++identity->image, NAMING_IMAGE, thread->pid};
        write_text_block(&maker->writer, FDR_BLOCK_PROCESS, &process, sizeof process,
                         thread->process_name);
    }
    maker->thread = thread;
    *identity = (struct fdr_thread){.serial = serial_of(maker->trace, thread),
                                    .image = identity->image,
                                    .pid = thread->pid,
                                    .tid = thread->tid};
    struct fdr_thread_block head = {identity->serial};
    write_text_block(&maker->writer, FDR_BLOCK_THREAD, &head, sizeof head, thread->name);
    start_segment(maker, 0);
    add_event(maker, &(struct note){.kind = NOTE_CUSTOM}, FDR_PAYLOAD_ORIGIN, bytes_of(""),
              bytes_of(""));
}

static inline void move_to(struct log_maker *maker, const struct thread *thread, size_t depth)
{
    if (thread != maker->thread)
        start_thread(maker, thread);
    leave_down_to(maker, depth);
}

static void take(void *context, struct batch *batch)
{
    struct log_maker *maker = context;
    for (size_t call = 0, next = 0; call <= batch->call_count; call++) {
        for (; next < batch->note_count && batch->notes[next].next_call <= call; next++) {
            if (!note_stands_alone(&batch->notes[next]))
                continue;
            move_to(maker, batch->thread, batch->notes[next].depth);
            add_note(maker, &batch->notes[next]);
        }
        if (call == batch->call_count)
            break;
        move_to(maker, batch->thread, batch->calls[call].depth);
        enter(maker, batch, &batch->calls[call]);
    }
}

void write_luge_log(const struct trace *trace, struct destination *destination)
{
    /* The writer goes back to fill in lengths, which a pipe or gzip would not allow. */
    int fd = fdr_temporary_file(), error = fd < 0 ? -errno : 0;
    struct log_maker *maker = array_new(1, sizeof *maker);
    maker->trace = trace;
    maker->ids = choose_ids(trace);
    maker->written = array_new(trace->function_count, sizeof *maker->written);
    maker->identity.image = NAMING_IMAGE;
    if (!error) {
        fdr_write_start(&maker->writer, fd,
                        (struct fdr_clock){{FIRST_TICK, trace->epoch_ns, 0}, NS_PER_SECOND, 0});
        trace_walk(trace, (struct consumer){.take = take, .context = maker});
        end_thread(maker);
        if (maker->trigger)
            write_trigger(&maker->writer, trace, maker->ids, maker->trigger);
        error = write_last_blocks(&maker->writer, trace, maker->ids, maker->written);
    }
    if (error)
        fail(
            EXIT_FAILURE,
            "cannot write a temporary copy of the log: %s; set TMPDIR to a folder with room for it",
            strerrordesc_np(-error));
    destination_copy(destination, fd);
    close(fd);
    text_free(&maker->records);
    text_free(&maker->results);
    free(maker->open);
    free(maker->written);
    free(maker->ids);
    free(maker);
}
