/* XRay's built-in modes, as sessions of the native recorder. */
#ifndef RUNTIME_ENTRY_XRAY_LOGGER_H
#define RUNTIME_ENTRY_XRAY_LOGGER_H

#include "runtime/entry/public.h"
#include "runtime/entry/xray/flags.h"

extern const XRayLogImpl xray_loggers[MODE_COUNT];

/* Stands for the recording among handlers, and is never called. */
void xray_logger_handler(int32_t id, XRayEntryType kind);

/* Says that the environment started the session, so the program's own start replaces it. */
void xray_logger_mark_automatic(void);

#endif
