#include "fdr/pool/files/recover.h"
#include "tools/base/array.h"
#include "tools/base/message.h"
#include "tools/trace/input.h"
#include "tools/trace/source.h"
#include "tools/trace/yaml_input.h"

#include <unistd.h>

/* What people hand over by mistake. */
static const char *recognize(const struct input *input)
{
    static const struct {
        const char *magic, *what;
    } kinds[] = {
        {"\177ELF",
         "it is a program, not a log; record it with `luge record`, or pass it as --instr_map"},
        {"\x1f\x8b", "it is compressed; use `zcat FILE | luge COMMAND -`"},
        {"{\"", "it is JSON, not an XRay log; pass the log that it was converted from"},
        {"forpyarx",
         "it is a profile of xray-profiling, which holds no calls; record a log instead"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (starts_with(input->start, kinds[i].magic))
            return kinds[i].what;
    return NULL;
}

const char *trace_log_path(const struct trace *trace, uint32_t log)
{
    return trace->source->logs[log].path;
}

bool load_log(struct log *log, const char *path)
{
    struct input input;
    log->file.fd = -1;
    if (!input_open(&input, path))
        return false;
    log->path = input.name;
    log->modified_ns = input.modified_ns;
    struct text trouble = {0};
    const char *failure;
    if (fdr_is_ring(input.start, input.start_size)) {
        failure = fdr_open_ring(&log->file, input.fd);
    } else if (fdr_is_binary_log(input.start, input.start_size)) {
        failure = fdr_open(&log->file, input.fd);
    } else {
        if (!(failure = recognize(&input)))
            failure = yaml_read_trace(&log->file, input.fd, &trouble);
        close(input.fd);
    }
    if (failure)
        say("cannot read %s: %s", input.name, failure);
    text_free(&trouble);
    log->summary = fdr_find_block(&log->file, FDR_BLOCK_SUMMARY);
    log->clock = fdr_find_block(&log->file, FDR_BLOCK_CLOCK);
    for (size_t i = 0; i < log->file.block_count; i++)
        if (log->file.blocks[i].type == FDR_BLOCK_ANCHOR)
            ARRAY_ADD(log->anchors, log->anchor_count) =
                *(const struct fdr_clock_block *)log->file.blocks[i].payload;
    return !failure;
}
