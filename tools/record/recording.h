/* The recorder of a command that records in the foreground: its options, its start and its log. */
#ifndef TOOLS_RECORD_RECORDING_H
#define TOOLS_RECORD_RECORDING_H

#include "tools/base/flags.h"
#include "tools/record/closing.h"
#include "tools/recorder/recorder.h"

extern struct recorder recording;

/* Every option. They go on top of those from the next. */
extern const struct flag recording_flags[];

/* Their parser. The flag's target is the option's name. */
const char *recording_set_option(const struct flag *flag, const char *text);

/* These end the process on failure. */
void recording_read_environment(void);
void recording_open(void);

/* For a caller that drains the pool itself. The output's name is left to slow calls. */
void recording_open_without_log(uint64_t history);

/* Ends such a recording, and fills in what say_run_notes() needs. */
void recording_stop(struct run_outcome *run);

/* Writes the log and the closing line. Of `run`, the caller sets `program` and `cpu_ns`. */
void recording_finish(struct run_outcome *run, uint64_t end_ticks, bool died);

#endif
