#include "tools/trace/yaml_input.h"

#include "fdr/read/rewrite.h"
#include "fdr/read/window.h"
#include "tools/base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <yaml.h>

enum { KIND_COUNT = 6, CUSTOM_KIND = 4 };

const char *const yaml_record_kinds[] = {"function-enter",     "function-exit",
                                         "function-tail-exit", "function-enter-arg",
                                         "custom-event",       "typed-event"};
const char *const yaml_sled_kinds[] = {"function-enter", "function-exit", "tail-exit",
                                       "log-args-enter", "custom-event",  "typed-event"};

/* After the first failure every step does nothing. */
struct reader {
    yaml_parser_t parser;
    yaml_event_t event; /* The current one. */
    int fd;
    uint64_t offset;
    struct text *trouble;
    bool failed;
};

/* A key of a mapping, and where its value goes. */
struct field {
    const char *key;
    enum { NUMBER, NUMBERS, TRUTH, WORDS, KIND } type;
    bool required;
    uint64_t limit;
    void *target; /* A uint64_t; for NUMBERS and WORDS, a struct text. */
    const char *const *kinds;
};

static int read_input(void *context, unsigned char *bytes, size_t size, size_t *size_read)
{
    struct reader *reader = context;
    ssize_t got = fdr_read_at(reader->fd, bytes, size, reader->offset);
    reader->offset += *size_read = got < 0 ? 0 : (size_t)got;
    return got >= 0;
}

static void complain(struct reader *reader, const char *problem, const char *subject)
{
    if (!reader->failed)
        text_format(reader->trouble, "line %zu: %s%s", reader->event.start_mark.line + 1, problem,
                    subject);
    reader->failed = true;
}

static yaml_event_type_t next(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    if (!reader->failed && !yaml_parser_parse(&reader->parser, &reader->event)) {
        reader->event.start_mark = reader->parser.problem_mark;
        complain(reader, reader->parser.problem ? reader->parser.problem : "out of memory", "");
    }
    return reader->event.type;
}

static bool expect(struct reader *reader, yaml_event_type_t type, const char *what)
{
    if (reader->event.type != type)
        complain(reader, "expected ", what);
    return !reader->failed;
}

static const char *scalar(struct reader *reader)
{
    return expect(reader, YAML_SCALAR_EVENT, "a word or a number")
               ? (const char *)reader->event.data.scalar.value
               : "";
}

static uint64_t number(struct reader *reader, const struct field *field)
{
    const char *text = scalar(reader);
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 0);
    if (*text < '0' || *text > '9' || *end || errno || value > field->limit)
        complain(reader, "no number, or one out of range, for ", field->key);
    return value;
}

static void read_value(struct reader *reader, const struct field *field)
{
    uint64_t *target = field->target;
    if (field->type == NUMBER) {
        *target = number(reader, field);
    } else if (field->type == NUMBERS) {
        expect(reader, YAML_SEQUENCE_START_EVENT, "a list of numbers");
        while (next(reader) != YAML_SEQUENCE_END_EVENT && !reader->failed)
            text_add(field->target, &(uint64_t){number(reader, field)}, sizeof(uint64_t));
    } else if (field->type == TRUTH) {
        *target = !strcasecmp(scalar(reader), "true");
        if (!*target && strcasecmp(scalar(reader), "false") != 0)
            complain(reader, "expected true or false for ", field->key);
    } else if (field->type == WORDS) {
        const char *text = scalar(reader);
        text_add(field->target, text, reader->failed ? 0 : reader->event.data.scalar.length);
    } else {
        for (*target = 0;
             *target < KIND_COUNT && strcmp(field->kinds[*target], scalar(reader)) != 0;)
            ++*target;
        if (*target == KIND_COUNT)
            complain(reader, "unknown kind ", scalar(reader));
    }
}

/* Reads the mapping that starts at the current event. `fields` ends with a NULL key. */
static bool read_mapping(struct reader *reader, const struct field *fields)
{
    uint32_t seen = 0;
    expect(reader, YAML_MAPPING_START_EVENT, "keys and values");
    while (next(reader) != YAML_MAPPING_END_EVENT && !reader->failed) {
        const struct field *field = fields;
        const char *key = scalar(reader);
        while (field->key && strcmp(field->key, key) != 0)
            field++;
        if (!field->key || seen & 1U << (field - fields)) {
            complain(reader, field->key ? "a second " : "unknown key ", key);
            break;
        }
        seen |= 1U << (field - fields);
        next(reader);
        read_value(reader, field);
    }
    for (const struct field *field = fields; field->key; field++)
        if (field->required && !(seen & 1U << (field - fields)))
            complain(reader, "missing key ", field->key);
    return !reader->failed;
}

/* Moves to the document's first event. */
static void start(struct reader *reader, int fd, struct text *trouble)
{
    *reader = (struct reader){.fd = fd, .trouble = trouble};
    if (!yaml_parser_initialize(&reader->parser))
        complain(reader, "out of memory", "");
    yaml_parser_set_input(&reader->parser, read_input, reader);
    for (int i = 0; i < 3; i++)
        next(reader);
}

static const char *finish(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    return reader->failed ? text_string(reader->trouble) : NULL;
}

static struct fdr_header read_header(struct reader *reader)
{
    uint64_t version = 0, type = 0, constant = 0, nonstop = 0, frequency = 0;
    read_mapping(reader, (struct field[]){
                             {"version", NUMBER, true, UINT16_MAX, &version, NULL},
                             {"type", NUMBER, true, UINT16_MAX, &type, NULL},
                             {"constant-tsc", TRUTH, false, 0, &constant, NULL},
                             {"nonstop-tsc", TRUTH, false, 0, &nonstop, NULL},
                             {"cycle-frequency", NUMBER, true, UINT64_MAX, &frequency, NULL},
                             {0},
                         });
    return (struct fdr_header){.version = (uint16_t)version,
                               .type = (uint16_t)type,
                               .flags = (constant ? FDR_CONSTANT_TSC : 0) |
                                        (nonstop ? FDR_NONSTOP_TSC : 0),
                               .ticks_per_second = frequency};
}

struct scratch_texts {
    struct text name, arguments, data;
};

static void read_record(struct reader *reader, struct fdr_rewriter *rewriter,
                        struct scratch_texts *texts)
{
    uint64_t type = 0, id = 0, cpu = 0, tid = 0, pid = 0, kind = 0, ticks = 0;
    texts->name.size = texts->arguments.size = texts->data.size = 0;
    if (!read_mapping(reader, (struct field[]){
                                  {"type", NUMBER, false, UINT16_MAX, &type, NULL},
                                  {"func-id", NUMBER, false, FDR_FUNCTION_ID_MAX, &id, NULL},
                                  {"function", WORDS, false, 0, &texts->name, NULL},
                                  {"cpu", NUMBER, false, UINT16_MAX, &cpu, NULL},
                                  {"thread", NUMBER, false, UINT32_MAX, &tid, NULL},
                                  {"process", NUMBER, false, UINT32_MAX, &pid, NULL},
                                  {"kind", KIND, true, 0, &kind, yaml_record_kinds},
                                  {"tsc", NUMBER, true, UINT64_MAX, &ticks, NULL},
                                  {"data", WORDS, false, 0, &texts->data, NULL},
                                  {"args", NUMBERS, false, UINT64_MAX, &texts->arguments, NULL},
                                  {0},
                              }))
        return;
    struct fdr_record record = {.ticks = ticks, .cpu = (uint16_t)cpu};
    if (kind >= CUSTOM_KIND) {
        record.type = kind == CUSTOM_KIND ? FDR_CUSTOM_EVENT : FDR_TYPED_EVENT;
        record.value = type;
        record.payload = (const uint8_t *)text_string(&texts->data);
        record.payload_size = texts->data.size ? (uint32_t)texts->data.size : 1;
    } else if (id) {
        record.kind = (uint8_t)kind;
        record.id = (uint32_t)id;
    } else {
        complain(reader, "a call needs a func-id above 0", "");
    }
    fdr_rewrite(rewriter, (int32_t)pid, (int32_t)tid, &record);
    for (size_t at = 0; at < texts->arguments.size; at += sizeof record.value) {
        record.type = FDR_CALL_ARGUMENT;
        memcpy(&record.value, texts->arguments.start + at, sizeof record.value);
        fdr_rewrite(rewriter, (int32_t)pid, (int32_t)tid, &record);
    }
}

static void read_records(struct reader *reader, struct fdr_rewriter *rewriter)
{
    /* llvm-xray writes nothing after the key when there are none. */
    if (reader->event.type == YAML_SCALAR_EVENT && !reader->event.data.scalar.length)
        return;
    struct scratch_texts texts = {0};
    expect(reader, YAML_SEQUENCE_START_EVENT, "a list of records");
    while (next(reader) != YAML_SEQUENCE_END_EVENT && !reader->failed)
        read_record(reader, rewriter, &texts);
    text_free(&texts.name);
    text_free(&texts.arguments);
    text_free(&texts.data);
}

const char *yaml_read_trace(struct fdr_log *log, int fd, struct text *trouble)
{
    struct reader reader;
    struct fdr_rewriter rewriter;
    struct fdr_header header = {0};
    bool has_header = false, is_trace = false;
    start(&reader, fd, trouble);
    fdr_rewrite_start(&rewriter);
    expect(&reader, YAML_MAPPING_START_EVENT, "a header and records");
    while (next(&reader) != YAML_MAPPING_END_EVENT && !reader.failed) {
        bool is_header = !strcmp(scalar(&reader), "header");
        if (!is_header && strcmp(scalar(&reader), "records") != 0)
            complain(&reader, "unknown key ", scalar(&reader));
        is_trace |= !reader.failed;
        has_header |= is_header;
        next(&reader);
        if (is_header)
            header = read_header(&reader);
        else
            read_records(&reader, &rewriter);
    }
    if (!has_header)
        complain(&reader, "missing key ", "header");
    const char *failure = finish(&reader), *unopened = fdr_open_rewritten(log, &rewriter, header);
    if (!is_trace)
        return "it is not an XRay log, in binary or in YAML; `luge record -- COMMAND` makes one";
    return failure ? failure : unopened;
}

static void read_sled(struct reader *reader, struct symbols *symbols, struct text *names)
{
    uint64_t id = 0, address = 0, function = 0, kind = 0, always = 0, version = 0;
    size_t name = names->size;
    if (!read_mapping(reader, (struct field[]){
                                  {"id", NUMBER, true, UINT32_MAX, &id, NULL},
                                  {"address", NUMBER, false, UINT64_MAX, &address, NULL},
                                  {"function", NUMBER, true, UINT64_MAX, &function, NULL},
                                  {"kind", KIND, false, 0, &kind, yaml_sled_kinds},
                                  {"always-instrument", TRUTH, false, 0, &always, NULL},
                                  {"function-name", WORDS, false, 0, names, NULL},
                                  {"version", NUMBER, false, UINT8_MAX, &version, NULL},
                                  {0},
                              }))
        return;
    struct sled_map *map = &symbols->map;
    text_add(names, "", 1);
    symbols->yaml_ids = array_grow(symbols->yaml_ids, map->sled_count, sizeof *symbols->yaml_ids);
    symbols->yaml_ids[map->sled_count] = (uint32_t)id;
    ARRAY_ADD(map->functions, map->function_count) =
        (struct sled_function){.address = function,
                               .name = (uint32_t)name,
                               .first_sled = map->sled_count,
                               .sled_count = 1};
    ARRAY_ADD(map->sleds, map->sled_count) =
        (struct sled){address, (uint8_t)kind, (uint8_t)always, (uint8_t)version};
    if (!table_get(&symbols->by_yaml_id, id))
        table_set(&symbols->by_yaml_id, id, map->function_count);
}

const char *yaml_read_map(struct symbols *symbols, int fd, struct text *trouble)
{
    struct reader reader;
    struct text names = {0};
    start(&reader, fd, trouble);
    bool is_map = expect(&reader, YAML_SEQUENCE_START_EVENT, "a list of sleds");
    while (next(&reader) != YAML_SEQUENCE_END_EVENT && !reader.failed)
        read_sled(&reader, symbols, &names);
    symbols->map.names = names.start;
    const char *failure = finish(&reader);
    return is_map ? failure : "it is neither an ELF file nor a YAML map from `luge extract`";
}
