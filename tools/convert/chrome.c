/* Trace Event JSON. docs/converting.md describes what it holds. */
#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/convert/annotations.h"
#include "tools/convert/convert.h"
#include "tools/stats/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Short texts are copied in whole strides, which needs no look at their size. */
enum { STRIDE = 32, PLACE_SIZE = 3 * STRIDE, CALL_ROOM = 10 * STRIDE };
enum { NS_PER_MILLISECOND = 1000000 };

struct chrome {
    const struct trace *trace;
    struct destination *destination;
    struct text heads; /* For each function, its events' text through the name. */
    struct head {
        uint32_t size;
        bool partial;
        size_t offset;
    } *head_of;
};

/* The text from a call's name through the milliseconds of its start, which seldom change. */
struct place {
    char text[PLACE_SIZE];
    size_t size, thread_size;
    uint64_t millisecond;
};

static struct place place_of(const struct thread *thread)
{
    struct place place = {.millisecond = 0};
    char *to = put_number(PUT(place.text, ",\"ph\":\"X\",\"pid\":"), (uint32_t)thread->pid);
    to = PUT(put_number(PUT(to, ",\"tid\":"), (uint32_t)thread->tid), ",\"ts\":");
    place.size = place.thread_size = (size_t)(to - place.text);
    return place;
}

static inline char *put_start(char *to, struct place *place, uint64_t time)
{
    uint64_t rest = time - place->millisecond * NS_PER_MILLISECOND;
    if (rest >= NS_PER_MILLISECOND) {
        place->millisecond = time / NS_PER_MILLISECOND;
        rest = time % NS_PER_MILLISECOND;
        char *end = put_number(place->text + place->thread_size, place->millisecond);
        place->size = (size_t)(end - place->text);
    }
    memcpy(to, place->text, 2 * (size_t)STRIDE);
    if (place->size > 2 * (size_t)STRIDE)
        memcpy(to, place->text, sizeof place->text);
    to += place->size;
    uint32_t microseconds = (uint32_t)rest / 1000;
    to = place->millisecond ? put_three_digits(to, microseconds) : put_number(to, microseconds);
    *to++ = '.';
    return put_three_digits(to, rest - microseconds * 1000ULL);
}

static void add_time(struct text *out, const char *key, uint64_t time)
{
    text_put(out, key);
    text_end_at(out, put_thousandths(text_room(out, DIGITS_ROOM), time));
}

static void add_number(struct text *out, const char *key, uint64_t number)
{
    text_put(out, key);
    text_end_at(out, put_number(text_room(out, DIGITS_ROOM), number));
}

/* Every argument ends in a comma; this turns the last into the end of the event. */
static void end_arguments(struct text *out)
{
    out->size -= out->start[out->size - 1] == ',';
    text_put(out, "}}");
}

static void add_argument(struct text *out, const struct value *value)
{
    text_json(out, bytes_of(value->name));
    text_put(out, ":");
    text_value_json(out, value);
    text_put(out, ",");
}

static inline char *put_brief_arguments(char *to, unsigned flags)
{
    to = PUT(to, ",\"args\":{");
    if (flags & CALL_LOWER_BOUND)
        to = PUT(to, "\"lower_bound\":true,");
    if (flags & CALL_ESTIMATED)
        to = PUT(to, "\"estimated\":true,");
    to[-1] = '}';
    return to;
}

/* Stops behind a call that needs arguments, and returns the next.  */
static const struct call *add_plain_calls(const struct chrome *chrome, struct batch *batch,
                                          struct place *place, const struct call *call,
                                          const struct call *end)
{
    const char *heads = chrome->heads.start;
    const struct head *head_of = chrome->head_of;
    struct text *out = &batch->output;
    char *to = text_room(out, CALL_ROOM), *full = out->start + out->capacity - CALL_ROOM;
    for (bool plain = true; plain && call < end; call++) {
        struct head head = head_of[call->function];
        uint64_t start = call->start, length = call->end - start;
        plain = !needs_annotating(batch, call, head.partial);
        if (to >= full || head.size > 2 * STRIDE) {
            text_end_at(out, to);
            to = memcpy(text_room(out, head.size + CALL_ROOM), heads + head.offset, head.size);
            full = out->start + out->capacity - CALL_ROOM;
        } else {
            memcpy(to, heads + head.offset, 2 * (size_t)STRIDE);
        }
        to = PUT(put_start(to + head.size, place, start), ",\"dur\":");
        to = length < 1000 ? put_three_digits(PUT(to, "0."), length) : put_thousandths(to, length);
        if (call->flags & BRIEF_FLAGS && plain)
            to = put_brief_arguments(to, call->flags);
        *to++ = '}';
    }
    text_end_at(out, to);
    return call;
}

static void add_calls(const struct chrome *chrome, struct batch *batch, struct place *place,
                      const struct call *call, const struct call *end)
{
    struct text *out = &batch->output;
    while (call < end) {
        call = add_plain_calls(chrome, batch, place, call, end);
        bool partial = chrome->head_of[call[-1].function].partial;
        if (!needs_annotating(batch, call - 1, partial))
            continue;
        out->size -= strlen("}");
        text_put(out, ",\"args\":{");
        annotate_call(out, add_argument, batch, call - 1, partial);
        end_arguments(out);
    }
}

static void start_event(struct text *out, struct bytes name, const char *phase, int32_t pid,
                        int32_t tid)
{
    text_put(out, ",\n{\"name\":");
    text_json(out, name);
    text_put(out, phase);
    add_number(out, ",\"pid\":", (uint32_t)pid);
    add_number(out, ",\"tid\":", (uint32_t)tid);
}

/* A wait is a begin and an end, so that whole events are calls and nothing else. */
static void add_note(struct text *out, const struct thread *thread, const struct note *note)
{
    const char *phase = note->kind >= NOTE_FAULTS    ? ",\"cat\":\"wait\",\"ph\":\"B\""
                        : note->kind == NOTE_COUNTER ? ",\"ph\":\"C\""
                                                     : ",\"ph\":\"i\",\"s\":\"t\"";
    start_event(out, name_of_note(note), phase, thread->pid, thread->tid);
    add_time(out, ",\"ts\":", note->time);
    text_put(out, ",\"args\":{");
    if (note->kind == NOTE_COUNTER)
        add_argument(out, &(struct value){"value", FDR_VALUE_SIGNED, .number = note->value});
    else
        annotate_note(out, add_argument, note);
    end_arguments(out);
    if (note->kind < NOTE_FAULTS)
        return;
    start_event(out, name_of_note(note), ",\"cat\":\"wait\",\"ph\":\"E\"", thread->pid,
                thread->tid);
    add_time(out, ",\"ts\":", note->time + note->length);
    text_put(out, "}");
}

static void format_batch(void *context, struct batch *batch)
{
    const struct chrome *chrome = context;
    struct place place = place_of(batch->thread);
    const struct call *next = batch->calls;
    for (const struct note *note = batch->notes; note < batch->notes + batch->note_count; note++) {
        if (!note_is_shown(note))
            continue;
        add_calls(chrome, batch, &place, next, batch->calls + note->next_call);
        next = batch->calls + note->next_call;
        add_note(&batch->output, batch->thread, note);
    }
    add_calls(chrome, batch, &place, next, batch->calls + batch->call_count);
    destination_pack(chrome->destination, &batch->output);
}

static void write_batch(void *context, struct batch *batch)
{
    struct chrome *chrome = context;
    destination_write_packed(chrome->destination, &batch->output);
}

static void add_name(struct text *out, const char *kind, int32_t pid, int32_t tid, const char *name)
{
    start_event(out, bytes_of(kind), ",\"ph\":\"M\"", pid, tid);
    text_put(out, ",\"args\":{\"name\":");
    text_json(out, bytes_of(name));
    end_arguments(out);
}

static void add_thread_names(struct text *out, const struct trace *trace)
{
    for (size_t i = 0; i < trace->thread_count; i++) {
        const struct thread *thread = &trace->threads[i];
        bool new_process =
            !i || thread->pid != thread[-1].pid || thread->process_name != thread[-1].process_name;
        if (new_process)
            add_name(out, "process_name", thread->pid, thread->tid,
                     *thread->process_name ? thread->process_name : "process");
        add_name(out, "thread_name", thread->pid, thread->tid,
                 *thread->name ? thread->name : "thread");
    }
}

static int longest_first(const void *left, const void *right, void *profile)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = ORDER(profile_get(profile, b, TOTAL), profile_get(profile, a, TOTAL));
    if (!order)
        order = ORDER(profile_get(profile, b, OUTERMOST_CALLS),
                      profile_get(profile, a, OUTERMOST_CALLS));
    return order ? order : ORDER(a, b);
}

/* As clang's -ftime-trace has them: each on a thread of its own, longest first. Calls count however
 * short they are, and one inside another of its function adds to neither time nor count. */
static void add_totals(struct text *out, const struct trace *trace)
{
    int32_t tid = 0;
    for (size_t i = 0; i < trace->thread_count; i++)
        tid = MAX(tid, trace->threads[i].tid);
    struct text name = {0};
    struct profile profile = {0};
    trace_keep_short_calls(trace);
    profile_measure(&profile, trace);
    uint32_t *order = numbers_below(trace->function_count);
    qsort_r(order, trace->function_count, sizeof *order, longest_first, &profile);
    for (uint32_t i = 0; i < trace->function_count; i++) {
        uint64_t time = profile_get(&profile, order[i], TOTAL),
                 count = profile_get(&profile, order[i], OUTERMOST_CALLS);
        if (!count)
            break;
        name.size = 0;
        text_format(&name, "Total %s", trace->functions[order[i]].name);
        start_event(out, (struct bytes){name.start, name.size}, ",\"ph\":\"X\"",
                    trace->threads[0].pid, (int32_t)((uint32_t)tid + 1 + i));
        add_time(out, ",\"ts\":0,\"dur\":", time);
        add_number(out, ",\"args\":{\"count\":", count);
        add_time(out, ",\"avg ms\":", time / count / 1000);
        if (trace->functions[order[i]].partial)
            text_put(out, ",\"partial\":true");
        if (profile_get(&profile, order[i], LOWER_BOUND_CALLS))
            text_put(out, ",\"lower_bound\":true");
        if (profile_get(&profile, order[i], ESTIMATED_CALLS))
            text_put(out, ",\"estimated\":true");
        end_arguments(out);
    }
    text_free(&name);
    free(order);
    profile_free(&profile);
}

static void add_list_item(struct text *out, const char *item)
{
    text_add(out, ",", out->start[out->size - 1] != '[');
    text_json(out, bytes_of(item));
}

static void add_other_data(struct text *out, const struct trace *trace)
{
    const struct losses *losses = &trace->losses;
    add_number(out, "\"otherData\":{\"lost_calls\":", losses->lost_calls);
    add_number(out, ",\"lost_events\":", losses->lost_events);
    add_number(out, ",\"overwritten_calls\":", losses->overwritten_calls);
    add_number(out, ",\"unwritten_calls\":", losses->unwritten_calls);
    add_number(out, ",\"cut_payloads\":", losses->cut_payloads);
    add_number(out, ",\"damaged_bytes\":", losses->damaged_bytes);
    add_number(out, ",\"unmatched_exits\":", losses->unmatched_exits);
    text_put(out, losses->cut_short ? ",\"cut_short\":true" : ",\"cut_short\":false");
    add_number(out, ",\"min_duration_ns\":", trace->min_duration);
    text_put(out, trace->has_waits ? ",\"has_waits\":true" : ",\"has_waits\":false");
    text_put(out, ",\"partial_functions\":[");
    for (size_t i = 0; i < trace->function_count; i++)
        if (trace->functions[i].partial)
            add_list_item(out, trace->functions[i].name);
    text_put(out, "],\"callers_of_partial_functions\":[");
    for (size_t i = 0; i < trace->function_count; i++)
        if (trace->functions[i].calls_partial)
            add_list_item(out, trace->functions[i].name);
    text_put(out, "],\"warnings\":[");
    for (size_t i = 0; i < trace->warning_count; i++)
        add_list_item(out, trace->warnings[i]);
    text_put(out, "],\"triggers\":[");
    for (const struct trigger *trigger = trace->triggers;
         trigger < trace->triggers + trace->trigger_count; trigger++) {
        text_put(out, trigger > trace->triggers ? ",{\"name\":" : "{\"name\":");
        text_json(out, bytes_of(trace->functions[trigger->function].name));
        add_number(out, ",\"tid\":", (uint32_t)trigger->thread->tid);
        add_time(out, ",\"ts\":", trigger->start);
        add_time(out, ",\"dur\":", trigger->end - MIN(trigger->start, trigger->end));
        text_put(out, "}");
    }
    text_put(out, "]}");
}

static void make_heads(struct chrome *chrome)
{
    const struct trace *trace = chrome->trace;
    chrome->head_of = array_new(trace->function_count, sizeof *chrome->head_of);
    for (size_t i = 0; i < trace->function_count; i++) {
        size_t offset = chrome->heads.size;
        text_put(&chrome->heads, ",\n{\"name\":");
        text_json(&chrome->heads, bytes_of(trace->functions[i].name));
        chrome->head_of[i] = (struct head){(uint32_t)(chrome->heads.size - offset),
                                           trace->functions[i].partial, offset};
    }
    text_room(&chrome->heads, 2 * (size_t)STRIDE);
}

void write_chrome(const struct trace *trace, bool totals, struct destination *destination)
{
    struct chrome chrome = {.trace = trace, .destination = destination};
    make_heads(&chrome);
    struct text out = {0};
    text_put(&out, "{\"traceEvents\":[");
    size_t first_comma = out.size;
    add_thread_names(&out, trace);
    if (trace->thread_count)
        out.start[first_comma] = ' ';
    destination_write(destination, &out);
    trace_walk(trace, (struct consumer){format_batch, write_batch, &chrome});
    if (totals)
        add_totals(&out, trace);
    add_number(&out,
               "\n],\n\"displayTimeUnit\":\"ns\",\"beginningOfTime\":", trace->epoch_ns / 1000);
    text_put(&out, ",\n");
    add_other_data(&out, trace);
    text_put(&out, "}\n");
    destination_write(destination, &out);
    text_free(&out);
    text_free(&chrome.heads);
    free(chrome.head_of);
}
