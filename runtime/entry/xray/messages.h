/* Lines in the form that LLVM's runtime writes, as `==PID==TEXT`, which scripts look for. */
#ifndef RUNTIME_ENTRY_XRAY_MESSAGES_H
#define RUNTIME_ENTRY_XRAY_MESSAGES_H

#include "runtime/entry/xray/flags.h"

/* Takes the flags `verbosity` and `log_*`. Context: own work, at start-up. */
void xray_messages_start(const struct xray_flags *flags);

/* One line on standard error, or where `log_path` says. Context: own work. */
__attribute__((format(printf, 1, 2))) void xray_say(const char *format, ...);

/* The same, but only with `verbosity`. */
#define XRAY_DETAIL(...) (xray_is_verbose() ? xray_say(__VA_ARGS__) : (void)0)
bool xray_is_verbose(void);

#endif
