#include "runtime/entry/xray/modes.h"

#include "runtime/entry/xray/flags.h"
#include "runtime/entry/xray/logger.h"
#include "runtime/entry/xray/messages.h"
#include "runtime/event/own_work.h"
#include "runtime/event/process.h"
#include "runtime/os/notice.h"
#include "runtime/session/control.h"

#include <stdlib.h>
#include <string.h>

/* Never freed or changed, so threads read them with no lock. */
struct mode {
    const struct mode *older;
    const char *name; /* NULL for one that __xray_set_log_impl() installed. */
    const XRayLogImpl *logger;
};

static const struct mode basic = {NULL, xray_mode_names[MODE_BASIC], &xray_loggers[MODE_BASIC]};
static const struct mode profiling = {&basic, xray_mode_names[MODE_PROFILING],
                                      &xray_loggers[MODE_PROFILING]};
static const struct mode fdr = {&profiling, xray_mode_names[MODE_FDR], &xray_loggers[MODE_FDR]};
static const struct mode *_Atomic newest = &fdr, *_Atomic current;
static XRayBuffer (*_Atomic iterator)(XRayBuffer);

static bool is_complete(XRayLogImpl logger)
{
    return logger.log_init && logger.log_finalize && logger.handle_arg0 && logger.flush_log;
}

static const struct mode *find(const char *name, const XRayLogImpl *logger)
{
    for (const struct mode *mode = newest; mode; mode = mode->older)
        if (name ? mode->name && !strcmp(mode->name, name)
                 : !mode->name && logger && !memcmp(mode->logger, logger, sizeof *logger))
            return mode;
    return NULL;
}

static int add(void *pointer)
{
    const struct mode *wanted = pointer;
    if (find(wanted->name, wanted->logger))
        return XRAY_DUPLICATE_MODE;
    size_t name_size = wanted->name ? strlen(wanted->name) + 1 : 0;
    struct {
        struct mode mode;
        XRayLogImpl logger;
        char name[];
    } *copy = malloc(sizeof *copy + name_size);
    if (!copy)
        return XRAY_INCOMPLETE_IMPL;
    copy->logger = *wanted->logger;
    copy->mode = (struct mode){
        newest, wanted->name ? memcpy(copy->name, wanted->name, name_size) : NULL, &copy->logger};
    newest = &copy->mode;
    return XRAY_REGISTRATION_OK;
}

XRayLogRegisterStatus __xray_log_register_mode(const char *name, XRayLogImpl logger)
{
    int result =
        name && is_complete(logger) ? locked_call(add, &(struct mode){NULL, name, &logger}) : -1;
    return result < 0 ? XRAY_INCOMPLETE_IMPL : (XRayLogRegisterStatus)result;
}

static void install(const struct mode *mode)
{
    current = mode;
    __xray_set_handler(mode ? mode->logger->handle_arg0 : NULL);
}

XRayLogRegisterStatus __xray_log_select_mode(const char *name)
{
    const struct mode *mode = find(name, NULL);
    if (mode)
        install(mode);
    return mode ? XRAY_REGISTRATION_OK : XRAY_MODE_NOT_FOUND;
}

const char *__xray_log_get_current_mode(void)
{
    const struct mode *mode = current;
    return mode ? mode->name : NULL;
}

void __xray_remove_log_impl(void)
{
    install(NULL);
    __xray_remove_handler_arg1();
}

void __xray_set_log_impl(XRayLogImpl logger)
{
    if (!is_complete(logger)) {
        __xray_remove_log_impl();
        return;
    }
    locked_call(add, &(struct mode){NULL, NULL, &logger});
    install(find(NULL, &logger));
}

XRayLogInitStatus __xray_log_init(size_t buffer_size, size_t buffer_count, void *config,
                                  size_t config_size)
{
    const struct mode *mode = current;
    return mode ? mode->logger->log_init(buffer_size, buffer_count, config, config_size)
                : XRAY_LOG_UNINITIALIZED;
}

XRayLogInitStatus __xray_log_init_mode_bin(const char *name, const char *config, size_t config_size)
{
    if (!config || !name || find(name, NULL) != current)
        return XRAY_LOG_UNINITIALIZED;
    return __xray_log_init(0, 0, (void *)config, config_size);
}

XRayLogInitStatus __xray_log_init_mode(const char *name, const char *config)
{
    return __xray_log_init_mode_bin(name, config, 0);
}

XRayLogInitStatus __xray_log_finalize(void)
{
    const struct mode *mode = current;
    return mode ? mode->logger->log_finalize() : XRAY_LOG_UNINITIALIZED;
}

XRayLogFlushStatus __xray_log_flushLog(void)
{
    const struct mode *mode = current;
    return mode ? mode->logger->flush_log() : XRAY_LOG_NOT_FLUSHING;
}

void __xray_log_set_buffer_iterator(XRayBuffer (*next)(XRayBuffer))
{
    iterator = next;
}

void __xray_log_remove_buffer_iterator(void)
{
    iterator = NULL;
}

XRayLogFlushStatus __xray_log_process_buffers(void (*take)(const char *, XRayBuffer))
{
    const struct mode *mode = current;
    XRayBuffer (*next)(XRayBuffer) = iterator;
    if (!mode)
        return XRAY_LOG_NOT_FLUSHING;
    for (XRayBuffer piece = {NULL, 0}; next && (piece = next(piece)).Data;)
        take(mode->name, piece);
    return XRAY_LOG_FLUSHED;
}

static int start_from_flags(void *unused)
{
    (void)unused;
    struct xray_flags flags;
    xray_read_flags(&flags);
    xray_messages_start(&flags);
    if (flags.help)
        xray_list_flags();
    const char *name = *flags.xray_mode       ? flags.xray_mode
                       : flags.xray_fdr_log   ? fdr.name
                       : flags.xray_naive_log ? basic.name
                                              : NULL;
    if (name && __xray_log_select_mode(name) == XRAY_REGISTRATION_OK) {
        __xray_log_init_mode(name, "");
        xray_logger_mark_automatic();
    } else if (name) {
        notice("XRAY_OPTIONS: there is no mode '%s'; use xray-fdr, xray-basic or xray-profiling",
               name);
    }
    if (flags.patch_premain)
        __xray_patch();
    return 0;
}

void xray_start_from_environment(void)
{
    own_work(start_from_flags, NULL);
}
