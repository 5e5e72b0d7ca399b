/* The one table behind `luge record --ring 64M`, LUGE_OPTIONS and luge_start(). */
#ifndef FDR_PROTOCOL_OPTIONS_H
#define FDR_PROTOCOL_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* X(field, name, kind, what its value looks like, meaning) */
#define OPTIONS(X)                                                                                 \
    X(output, "output", path, "FILE", "The log; default: luge.xray")                               \
    X(ring, "ring", size, "SIZE", "Keep only the newest SIZE, such as 64M")                        \
    X(only, "only", globs, "GLOB", "Trace only these functions; repeatable; @FILE reads a list")   \
    X(skip, "skip", globs, "GLOB", "Leave these functions out; repeatable; @FILE reads a list")    \
    X(patch, "patch", globs, "FILE[:GLOB]",                                                        \
      "Trace this program or library without sleds; repeatable")                                   \
    X(args, "args", args, "GLOB[@EXPR,...]",                                                       \
      "Record these functions' parameters and results, or these values; repeatable")               \
    X(libcalls, "libcalls", flag, NULL, "Record the C library's blocking calls and lock waits")    \
    X(off, "off", flag, NULL, "Start with every function off")                                     \
    X(min_duration_ns, "min-duration", time, "TIME", "Drop calls shorter than TIME, such as 10us") \
    X(budget_ppm, "budget", share, "PERCENT", "Hold the slowdown near PERCENT")                    \
    X(fast, "fast", flag, NULL, "Record hot, short functions without reading the clock")           \
    X(no_waits, "waits", default_flag, NULL, "Tell running from waiting; on unless waits=0")       \
    X(triggers, "trigger", triggers, "GLOB>TIME",                                                  \
      "Save such slow calls as STEM.slow-N.xray; repeatable")                                      \
    X(trigger_files, "trigger-files", count, "N", "Keep the N slowest of them; default: 10")       \
    X(control, "control", flag, NULL, "Accept luge on, off, snapshot and status")

#define DEFAULT_OUTPUT "luge.xray"
#define DEFAULT_RING (64ULL << 20)
#define RING_MIN (8ULL << 10)
#define RING_MAX (64ULL << 30)
enum { DEFAULT_TRIGGER_FILES = 10, TRIGGER_FILES_MAX = 1000, TRIGGERS_MAX = 64, ARGS_MAX = 64 };
enum { OPTIONS_TROUBLE_SIZE = 512 };

typedef char *option_path;
typedef uint64_t option_size, option_time, option_share, option_count;
typedef bool option_flag;
typedef bool option_default_flag; /* On by default, so it holds whether it is off. */
typedef struct {
    char **items;
    size_t count;
} option_globs;
typedef option_globs option_args;
typedef struct {
    option_globs globs;
    uint64_t ns[TRIGGERS_MAX];
} option_triggers;

/* All zeros is the default. It owns its strings. */
struct options {
#define OPTION_FIELD(field, name, kind, value, meaning) option_##kind field;
    OPTIONS(OPTION_FIELD)
    bool reads_no_files;
    char trouble[OPTIONS_TROUBLE_SIZE]; /* After a failure: its cause and mend. */
};

static inline uint64_t options_trigger_files(const struct options *options)
{
    return options->trigger_files ? options->trigger_files : DEFAULT_TRIGGER_FILES;
}

static inline uint64_t options_ring_or_default(const struct options *options)
{
    return options->ring ? options->ring : DEFAULT_RING;
}

/* These return false, with `trouble` set, for an unknown name or a bad value. */
bool options_set(struct options *options, const char *name, const char *value);
/* Reads NAME=VALUE words. Single or double quotes keep spaces in a value. */
bool options_parse(struct options *options, const char *text);

/* The same for text from a pool, which must not make us read a file. */
bool options_parse_plainly(struct options *options, const char *text);

/* Adds a glob, or the lines of @FILE. */
bool options_add_globs(option_globs *globs, const char *value, char trouble[OPTIONS_TROUBLE_SIZE]);
void options_free_globs(option_globs *globs);

/* Numbers the globs of the triggers, of `only`, `skip`, `patch` and `args`, in that order. NULL
 * past the last. */
const char *options_glob(const struct options *options, size_t number, const char **option);

/* Text that parses to the same options, with lists read in; NULL without memory. Free it. */
char *options_text(const struct options *options);

void options_free(struct options *options);

/* "1.5ms" in nanoseconds, and "64M" in bytes. False if the text is no such thing. */
bool parse_time(const char *text, uint64_t *ns);
bool parse_size(const char *text, uint64_t *bytes);
bool parse_flag(const char *text, bool *truth);

#endif
