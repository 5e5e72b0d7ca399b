/* XRay's flags, with LLVM's names and defaults. Context: own work. */
#ifndef RUNTIME_ENTRY_XRAY_FLAGS_H
#define RUNTIME_ENTRY_XRAY_FLAGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* The modes that Luge brings. */
enum xray_mode { MODE_FDR, MODE_BASIC, MODE_PROFILING, MODE_COUNT };

extern const char xray_mode_names[MODE_COUNT][sizeof "xray-profiling"];

struct xray_flags {
    /* XRAY_OPTIONS */
    uint64_t patch_premain, xray_naive_log, xray_fdr_log, verbosity, help, log_exe_name;
    uint64_t xray_naive_log_func_duration_threshold_us, xray_fdr_log_func_duration_threshold_us;
    char xray_mode[PATH_MAX], xray_logfile_base[PATH_MAX], log_path[PATH_MAX], log_suffix[PATH_MAX];
    /* A mode's variable, and its configuration */
    uint64_t func_duration_threshold_us, buffer_size, buffer_max, no_file_flush, no_flush;
};

/* Whether the environment or the program gives any. */
bool xray_is_configured(void);

/* The defaults, then __xray_default_options(), then XRAY_OPTIONS. Bad ones are reported once. */
void xray_read_flags(struct xray_flags *flags);

/* On top of those: the mode's variable, then `config`. */
void xray_read_mode_flags(struct xray_flags *flags, enum xray_mode mode, const char *config);

/* Says which flags there are. */
void xray_list_flags(void);

#endif
