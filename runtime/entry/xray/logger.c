#include "runtime/entry/xray/logger.h"

#include "fdr/base/process.h"
#include "runtime/entry/startup.h"
#include "runtime/entry/xray/messages.h"
#include "runtime/session/control.h"
#include "runtime/session/end.h"
#include "runtime/session/start.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { NS_PER_US = 1000, RANDOM_LETTERS = 6 };

/* Under the control lock. While LUGE_OPTIONS or `luge record` has the recorder, a mode only goes
 * through its states: `borrowed`. */
static XRayLogInitStatus status;
static bool borrowed, automatic, base_is_relative;
static XRayBuffer log_in_memory;

void xray_logger_mark_automatic(void)
{
    automatic = true;
}

void xray_logger_handler(int32_t id, XRayEntryType kind)
{
    (void)id, (void)kind;
}

static bool owns(const struct session *session)
{
    return session_is_from(session, FROM_XRAY);
}

static void end_with_random_letters(char *path)
{
    static const char alphabet[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    size_t length = strlen(path);
    uint64_t bits = process_random();
    for (size_t i = 1; i <= MIN(RANDOM_LETTERS, length); i++, bits /= sizeof alphabet - 1)
        path[length - i] = alphabet[bits % (sizeof alphabet - 1)];
}

static void name_log(char path[PATH_MAX], const char *base)
{
    snprintf(path, PATH_MAX, "%.3800s%.200s.%*s", base, program_invocation_short_name,
             RANDOM_LETTERS, "");
    end_with_random_letters(path);
}

/* But for LLVM's basic mode, each process writes a log of its own. */
static void name_childs_log(char path[PATH_MAX], const char *parents)
{
    end_with_random_letters(memcpy(path, parents, PATH_MAX));
}

/* Between finalizing and flushing, the log as two pieces: its header, and the rest. */
static int write_to_memory(void *unused)
{
    (void)unused;
    if (log_in_memory.Data || !owns(session_stopped()))
        return 0;
    struct save_request request = {.end_ticks = session_stopped()->end_ticks};
    struct log_totals totals;
    int fd = memfd_create("luge", MFD_CLOEXEC);
    if (fd < 0)
        return 0;
    void *bytes = pool_save(&stopped_sink->pool, fd, request, &totals)
                      ? MAP_FAILED
                      : mmap(NULL, totals.bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED)
        log_in_memory = (XRayBuffer){bytes, totals.bytes};
    close(fd);
    return 0;
}

static XRayBuffer next_piece(XRayBuffer previous)
{
    size_t head = sizeof(struct fdr_header);
    locked_call(write_to_memory, NULL);
    if (!log_in_memory.Data || (previous.Data && previous.Data != log_in_memory.Data))
        return (XRayBuffer){NULL, 0};
    return previous.Data
               ? (XRayBuffer){(const char *)previous.Data + head, log_in_memory.Size - head}
               : (XRayBuffer){log_in_memory.Data, head};
}

struct start {
    enum xray_mode mode;
    size_t buffer_size, buffer_count;
    const char *config;
};

/* As `xray_logfile_base` has it, unless the program has gone to another folder. */
static void tell_of_log(const char *path)
{
    char folder[PATH_MAX];
    size_t length = base_is_relative && getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    if (length && !strncmp(path, folder, length) && path[length] == '/')
        path += length + 1;
    XRAY_DETAIL("XRay: Log file in '%s'", path);
}

static struct session_plan plan_for(const struct start *start, const struct xray_flags *flags,
                                    const char *path)
{
    uint64_t ring = start->buffer_size && start->buffer_count
                        ? scale(start->buffer_size, start->buffer_count, 1)
                        : scale(flags->buffer_size, flags->buffer_max, 1);
    bool is_basic = start->mode == MODE_BASIC, is_fdr = start->mode == MODE_FDR;
    return (struct session_plan){
        .origin = FROM_XRAY,
        .output = flags->no_file_flush || flags->no_flush ? NULL : path,
        .ring = is_fdr ? MIN(MAX(ring, RING_MIN), RING_MAX) : 0,
        .wanted_chunk_size = flags->buffer_size,
        .name_childs_output = is_basic ? NULL : name_childs_log,
        .tell_of_log = is_basic ? NULL : tell_of_log,
        .keeps_arguments = is_fdr,
    };
}

static int start_mode(void *pointer)
{
    const struct start *start = pointer;
    const char *name = xray_mode_names[start->mode];
    startup_join_recorder();
    end_if_over();
    /* In LLVM, `xray_mode` starts only the basic mode, so programs go on to start the others. */
    if (automatic && start->mode != MODE_BASIC && owns(session_running()))
        end_cancel();
    automatic = false;
    if (!borrowed && !owns(session_running()) && !owns(session_stopped()))
        status = XRAY_LOG_UNINITIALIZED;
    if (status != XRAY_LOG_UNINITIALIZED) {
        XRAY_DETAIL("%s is not started: a mode is running already, or is not yet flushed", name);
        return (int)status;
    }
    if ((borrowed = session_running())) {
        XRAY_DETAIL("%s writes no log of its own, as Luge is recording already", name);
        return (int)(status = XRAY_LOG_INITIALIZED);
    }

    struct xray_flags flags;
    char path[PATH_MAX];
    xray_read_flags(&flags);
    xray_read_mode_flags(&flags, start->mode, start->config);
    name_log(path, flags.xray_logfile_base);
    base_is_relative = *path != '/';
    struct session_plan plan = plan_for(start, &flags, path);
    struct options options = {.no_waits = true,
                              .min_duration_ns = flags.func_duration_threshold_us * NS_PER_US,
                              .ring = plan.ring};
    __xray_set_handler(xray_logger_handler);
    __xray_remove_handler_arg1();
    __xray_remove_customevent_handler();
    __xray_remove_typedevent_handler();
    __xray_log_set_buffer_iterator(next_piece);
    if (start_for_xray(&plan, &options))
        return (int)status;
    if (start->mode == MODE_BASIC)
        tell_of_log(session_running()->store.path);
    else
        XRAY_DETAIL("XRay %s init successful.", start->mode == MODE_FDR ? "FDR" : "Profiling");
    return (int)(status = XRAY_LOG_INITIALIZED);
}

/* With sizes, the configuration is in a binary form that LLVM no longer has. */
static XRayLogInitStatus start(enum xray_mode mode, size_t buffer_size, size_t buffer_count,
                               const char *config)
{
    __xray_init();
    struct start request = {mode, buffer_size, buffer_count,
                            buffer_size || buffer_count ? NULL : config};
    int result = locked_call(start_mode, &request);
    return result < 0 ? XRAY_LOG_UNINITIALIZED : (XRayLogInitStatus)result;
}

static XRayLogInitStatus start_fdr(size_t buffer_size, size_t buffer_count, void *config,
                                   size_t size)
{
    (void)size;
    return start(MODE_FDR, buffer_size, buffer_count, config);
}

static XRayLogInitStatus start_basic(size_t buffer_size, size_t buffer_count, void *config,
                                     size_t size)
{
    (void)size;
    return start(MODE_BASIC, buffer_size, buffer_count, config);
}

static XRayLogInitStatus start_profiling(size_t buffer_size, size_t buffer_count, void *config,
                                         size_t size)
{
    (void)buffer_size, (void)buffer_count, (void)size;
    return start(MODE_PROFILING, 0, 0, config);
}

static int halt(void *unused)
{
    (void)unused;
    if (owns(session_running()))
        end_stop();
    if (status == XRAY_LOG_INITIALIZED)
        status = XRAY_LOG_FINALIZED;
    else
        XRAY_DETAIL("nothing is finalized: the mode was not running");
    return (int)status;
}

static XRayLogInitStatus finalize(void)
{
    int result = locked_call(halt, NULL);
    return result < 0 ? XRAY_LOG_UNINITIALIZED : (XRayLogInitStatus)result;
}

static int save(void *unused)
{
    (void)unused;
    if (status != XRAY_LOG_FINALIZED)
        XRAY_DETAIL("nothing is flushed: the mode must be finalized first");
    if (status != XRAY_LOG_FINALIZED || (owns(session_stopped()) && end_save()))
        return -EAGAIN;
    if (log_in_memory.Data)
        munmap((void *)log_in_memory.Data, log_in_memory.Size);
    log_in_memory = (XRayBuffer){NULL, 0};
    status = XRAY_LOG_UNINITIALIZED;
    borrowed = false;
    return 0;
}

static XRayLogFlushStatus flush(void)
{
    return locked_call(save, NULL) ? XRAY_LOG_NOT_FLUSHING : XRAY_LOG_FLUSHED;
}

/* LLVM's basic mode writes as it goes, so a flush ends nothing and needs no finalizing. Here the
 * ring's file holds every record as well, and the log is written at the final flush or at exit. */
static XRayLogFlushStatus flush_basic(void)
{
    return status == XRAY_LOG_FINALIZED ? flush() : XRAY_LOG_FLUSHED;
}

const XRayLogImpl xray_loggers[MODE_COUNT] = {
    [MODE_FDR] = {start_fdr, finalize, xray_logger_handler, flush},
    [MODE_BASIC] = {start_basic, finalize, xray_logger_handler, flush_basic},
    [MODE_PROFILING] = {start_profiling, finalize, xray_logger_handler, flush},
};
