/* The YAML trace of llvm-xray. */
#include "tools/base/array.h"
#include "tools/base/digits.h"
#include "tools/convert/convert.h"
#include "tools/names/demangle.h"
#include "tools/output/yaml_text.h"
#include "tools/trace/records.h"
#include "tools/trace/yaml_input.h"

#include <inttypes.h>
#include <stdlib.h>

enum { ROW_ROOM = 256, BILLION = 1000000000 };

struct yaml {
    const struct trace *trace;
    struct record_style style;
    struct destination *destination;
    struct text out, names;
    size_t *name_offsets; /* Each function's quoted name lies between two of these. */
    size_t kind_sizes[RECORD_KIND_COUNT];
    char kinds[RECORD_KIND_COUNT][DIGITS_ROOM];
    /* Texts that seldom change from one row to the next. */
    struct {
        const struct thread *thread;
        uint16_t cpu;
        size_t size;
        char text[96];
    } place;
    struct {
        uint64_t value;
        size_t size;
        char text[DIGITS_ROOM];
    } billions;
};

static char *put_place(struct yaml *yaml, char *to, const struct thread *thread, uint16_t cpu)
{
    if (yaml->place.thread != thread || yaml->place.cpu != cpu) {
        char *end = put_number(PUT(yaml->place.text, ", cpu: "), cpu);
        end = put_number(PUT(end, ", thread: "), (uint32_t)thread->tid);
        if (thread->pid)
            end = put_number(PUT(end, ", process: "), (uint32_t)thread->pid);
        yaml->place.size = (size_t)(PUT(end, ", kind: ") - yaml->place.text);
        yaml->place.thread = thread;
        yaml->place.cpu = cpu;
    }
    return (char *)memcpy(to, yaml->place.text, sizeof yaml->place.text) + yaml->place.size;
}

static char *put_ticks(struct yaml *yaml, char *to, uint64_t ticks)
{
    if (ticks < BILLION)
        return put_number(to, ticks);
    if (yaml->billions.value != ticks / BILLION) {
        char *text = yaml->billions.text;
        yaml->billions.size =
            (size_t)(put_number(text, yaml->billions.value = ticks / BILLION) - text);
    }
    to = (char *)memcpy(to, yaml->billions.text, sizeof yaml->billions.text) + yaml->billions.size;
    uint32_t rest = ticks % BILLION;
    to = put_three_digits(put_three_digits(to, rest / 1000000), rest / 1000 % 1000);
    return put_three_digits(to, rest % 1000);
}

static void add_arguments(struct text *out, struct bytes arguments)
{
    for (size_t at = 0; at < arguments.size; at += sizeof(uint64_t)) {
        uint64_t value;
        memcpy(&value, arguments.start + at, sizeof value);
        text_put(out, at ? ", " : ", args: [ ");
        text_end_at(out, put_number(text_room(out, DIGITS_ROOM), value));
    }
    text_put(out, " ]");
}

static inline void add_row(struct yaml *yaml, const struct records *records, struct record record,
                           struct bytes extra)
{
    struct text *out = &yaml->out;
    bool is_event = record.kind >= RECORD_CUSTOM;
    char *to = PUT(text_room(out, ROW_ROOM), "  - { type: ");
    to = put_number(to, record.kind == RECORD_TYPED ? records->event_type : 0);
    to = PUT(put_number(PUT(to, ", func-id: "), record.id), ", function: ");
    if (yaml->style.symbolize && record.id) {
        const size_t *offset = &yaml->name_offsets[records_function(records, record.id)];
        text_end_at(out, to);
        text_add(out, yaml->names.start + offset[0], offset[1] - offset[0]);
    } else {
        text_end_at(out, PUT(put_number(PUT(to, "'"), record.id), "'"));
    }
    if (extra.size && !is_event) {
        add_arguments(out, extra);
        record.kind = FDR_ENTER_WITH_ARGUMENT;
    }
    to = put_place(yaml, text_room(out, ROW_ROOM), records->thread, record.cpu);
    to = (char *)memcpy(to, yaml->kinds[record.kind], DIGITS_ROOM) + yaml->kind_sizes[record.kind];
    to = PUT(put_ticks(yaml, to, record.ticks), ", data: ");
    text_end_at(out, is_event ? to : PUT(to, "'' }\n"));
    if (is_event) {
        text_yaml(out, extra);
        text_put(out, " }\n");
    }
}

static void add_rows(void *context, const struct records *records)
{
    struct yaml *yaml = context;
    for (size_t i = 0; i < records->count; i++)
        add_row(yaml, records, records->items[i],
                i + 1 == records->count ? records->extra : (struct bytes){0});
    destination_write_if_full(yaml->destination, &yaml->out);
}

static void quote_names(struct yaml *yaml)
{
    const struct trace *trace = yaml->trace;
    struct text name = {0};
    yaml->name_offsets = array_new(trace->function_count + 1, sizeof *yaml->name_offsets);
    for (size_t i = 0; i < trace->function_count && yaml->style.symbolize; i++) {
        text_yaml(&yaml->names,
                  whole_name(trace->functions[i].raw_name, yaml->style.demangle, &name));
        yaml->name_offsets[i + 1] = yaml->names.size;
    }
    text_free(&name);
}

void write_yaml(const struct trace *trace, struct record_style style,
                struct destination *destination)
{
    struct yaml yaml = {trace, style, .destination = destination};
    quote_names(&yaml);
    for (size_t kind = 0; kind < RECORD_KIND_COUNT; kind++)
        yaml.kind_sizes[kind] =
            (size_t)(PUT(stpcpy(yaml.kinds[kind], yaml_record_kinds[kind]), ", tsc: ") -
                     yaml.kinds[kind]);
    const struct fdr_header *header = &trace_file(trace, 0)->header;
    text_format(
        &yaml.out,
        "---\nheader:\n  version:         %u\n  type:            %u\n  constant-tsc:    %s\n"
        "  nonstop-tsc:     %s\n  cycle-frequency: %" PRIu64 "\nrecords:%s\n",
        header->version, header->type, header->flags & FDR_CONSTANT_TSC ? "true" : "false",
        header->flags & FDR_NONSTOP_TSC ? "true" : "false", header->ticks_per_second,
        trace->thread_count ? "" : "         []");
    trace_records(trace, style.by_time, add_rows, &yaml);
    text_put(&yaml.out, "...\n");
    destination_write(destination, &yaml.out);
    text_free(&yaml.out);
    text_free(&yaml.names);
    free(yaml.name_offsets);
}
