/* XRay's flags, with LLVM's names and defaults. Context: own work. */
#ifndef RUNTIME_ENTRY_XRAY_FLAGS_H
#define RUNTIME_ENTRY_XRAY_FLAGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct xray_flags {
    /* XRAY_OPTIONS */
    uint64_t patch_premain, xray_naive_log, xray_fdr_log;
    uint64_t xray_naive_log_func_duration_threshold_us, xray_fdr_log_func_duration_threshold_us;
    char xray_mode[PATH_MAX], xray_logfile_base[PATH_MAX];
    /* XRAY_FDR_OPTIONS, XRAY_BASIC_OPTIONS, and a mode's configuration */
    uint64_t func_duration_threshold_us, buffer_size, buffer_max, no_file_flush;
};

/* Whether the environment or the program gives any. */
bool xray_is_configured(void);

/* The defaults, then __xray_default_options(), then XRAY_OPTIONS. Bad ones are reported once. */
void xray_read_flags(struct xray_flags *flags);

/* On top of those: the mode's variable, then `config`. */
void xray_read_mode_flags(struct xray_flags *flags, bool is_fdr, const char *config);

#endif
