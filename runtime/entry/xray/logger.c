#include "runtime/entry/xray/logger.h"

#include "runtime/entry/startup.h"
#include "runtime/entry/xray/flags.h"
#include "runtime/entry/xray/handlers.h"
#include "runtime/os/lock.h"
#include "runtime/session/recording.h"
#include "runtime/session/ring_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

enum { NS_PER_US = 1000, RANDOM_LETTERS = 6 };

/* Under the control lock. While LUGE_OPTIONS or `luge record` has the recorder, a mode only goes
 * through its states: `borrowed`. */
static XRayLogInitStatus status;
static bool borrowed, automatic;
static XRayBuffer log_in_memory;

void xray_logger_mark_automatic(void)
{
    automatic = true;
}

static bool owns(const struct session *session)
{
    return session && session->origin == FROM_XRAY;
}

static void name_log(char path[PATH_MAX], const char *base)
{
    static const char alphabet[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    char letters[RANDOM_LETTERS + 1] = {0};
    uint64_t bits = ticks_now();
    (void)!getrandom(&bits, sizeof bits, GRND_INSECURE);
    for (size_t i = 0; i < RANDOM_LETTERS; i++, bits /= sizeof alphabet - 1)
        letters[i] = alphabet[bits % (sizeof alphabet - 1)];
    snprintf(path, PATH_MAX, "%.3800s%.200s.%s", base, program_invocation_short_name, letters);
}

/* Between finalizing and flushing, the log as two pieces: its header, and the rest. */
static int write_to_memory(void *unused)
{
    (void)unused;
    if (log_in_memory.Data || !owns(session_halted()))
        return 0;
    struct log_totals totals;
    int fd = memfd_create("luge", MFD_CLOEXEC);
    if (fd < 0)
        return 0;
    void *bytes = session_write(session_halted(), fd, (struct save_request){0}, &totals)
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
    bool is_fdr;
    size_t buffer_size, buffer_count;
    const char *config;
};

/* In LLVM, xray_mode=xray-fdr only selects the mode, so programs go on to start it themselves. */
static void drop_automatic_session(void)
{
    recording_halt();
    if (ring_file_is_in_place(session_halted()))
        unlink(session_halted()->path);
    session_forget_halted();
}

static int start_mode(void *pointer)
{
    const struct start *start = pointer;
    startup_join_recorder();
    if (automatic && start->is_fdr && owns(process.session))
        drop_automatic_session();
    automatic = false;
    if (!borrowed && !owns(process.session) && !owns(session_halted()))
        status = XRAY_LOG_UNINITIALIZED;
    if (status != XRAY_LOG_UNINITIALIZED)
        return (int)status;
    if ((borrowed = process.session))
        return (int)(status = XRAY_LOG_INITIALIZED);

    struct xray_flags flags;
    char path[PATH_MAX];
    xray_read_flags(&flags);
    xray_read_mode_flags(&flags, start->is_fdr, start->config);
    name_log(path, flags.xray_logfile_base);
    uint64_t ring = start->buffer_size && start->buffer_count
                        ? scale(start->buffer_size, start->buffer_count, 1)
                        : scale(flags.buffer_size, flags.buffer_max, 1);
    struct options options = {.min_duration_ns = flags.func_duration_threshold_us * NS_PER_US,
                              .ring = start->is_fdr ? MIN(MAX(ring, RING_MIN), RING_MAX) : 0};
    __xray_set_handler(handlers_logger);
    __xray_remove_handler_arg1();
    __xray_remove_customevent_handler();
    __xray_remove_typedevent_handler();
    __xray_log_set_buffer_iterator(next_piece);
    if (!recording_start(&(struct session_plan){flags.no_file_flush ? NULL : path, options.ring,
                                                FROM_XRAY, flags.buffer_size},
                         &options))
        status = XRAY_LOG_INITIALIZED;
    return (int)status;
}

/* With sizes, the configuration is in a binary form that LLVM no longer has. */
static XRayLogInitStatus start(bool is_fdr, size_t buffer_size, size_t buffer_count,
                               const char *config)
{
    __xray_init();
    struct start request = {is_fdr, buffer_size, buffer_count,
                            buffer_size || buffer_count ? NULL : config};
    int result = locked_call(start_mode, &request);
    return result < 0 ? XRAY_LOG_UNINITIALIZED : (XRayLogInitStatus)result;
}

static XRayLogInitStatus start_fdr(size_t buffer_size, size_t buffer_count, void *config,
                                   size_t size)
{
    (void)size;
    return start(true, buffer_size, buffer_count, config);
}

static XRayLogInitStatus start_basic(size_t buffer_size, size_t buffer_count, void *config,
                                     size_t size)
{
    (void)size;
    return start(false, buffer_size, buffer_count, config);
}

static int halt(void *unused)
{
    (void)unused;
    if (owns(process.session))
        recording_halt();
    if (status == XRAY_LOG_INITIALIZED)
        status = XRAY_LOG_FINALIZED;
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
    if (status != XRAY_LOG_FINALIZED || (owns(session_halted()) && recording_save()))
        return -EAGAIN;
    if (log_in_memory.Data)
        munmap((void *)log_in_memory.Data, log_in_memory.Size);
    log_in_memory = (XRayBuffer){NULL, 0};
    status = XRAY_LOG_UNINITIALIZED;
    borrowed = false;
    return 0;
}

static XRayLogFlushStatus flush_fdr(void)
{
    return locked_call(save, NULL) ? XRAY_LOG_NOT_FLUSHING : XRAY_LOG_FLUSHED;
}

/* LLVM's basic mode writes as it goes, so a flush ends nothing and needs no finalizing. Here the
 * file holds every record as well, and becomes a log at the final flush or at exit. */
static XRayLogFlushStatus flush_basic(void)
{
    return status == XRAY_LOG_FINALIZED ? flush_fdr() : XRAY_LOG_FLUSHED;
}

const XRayLogImpl xray_fdr_logger = {start_fdr, finalize, handlers_logger, flush_fdr};
const XRayLogImpl xray_basic_logger = {start_basic, finalize, handlers_logger, flush_basic};
