#include "tools/attach/favours.h"

#include "fdr/base/clock.h"
#include "fdr/protocol/attach.h"
#include "tools/attach/edits.h"
#include "tools/attach/process/calls.h"
#include "tools/attach/process/stacks.h"
#include "tools/base/array.h"
#include "tools/recorder/door.h"
#include "tools/recorder/processes.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EDITS_MAX = 1 << 24, HOLD_TRIES = 20, HOLD_PAUSE_US = 1000 };

static const struct recorder *recorder;
static struct crowd crowd;
static int pool_error;

void favours_prepare(const struct recorder *with)
{
    recorder = with;
}

int favours_pool_error(void)
{
    return pool_error;
}

/* The process may share neither a network nor a folder with us, so we take its socket. */
static void hand_pool_over(int number)
{
    int process = (int)syscall(SYS_pidfd_open, target.pid, 0);
    int socket = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, number, 0);
    if (socket < 0) {
        pool_error = -errno;
        return;
    }
    int presence = store_new_presence(&recorder->store);
    pool_error = presence < 0 ? presence : door_hand_over(recorder, socket, 0, presence);
    if (presence >= 0)
        close(presence);
    close(socket);
    close(process);
}

static void make_edits(uint64_t address, uint64_t count)
{
    struct attach_edit *edits = count <= EDITS_MAX ? array_new(count, sizeof *edits) : NULL;
    if (edits && target_read(address, edits, count * sizeof *edits))
        edits_make(edits, count);
    free(edits);
}

/* The stop itself is left to count as the first of the thread's waits. */
static struct attach_usage usage_of(pid_t tid)
{
    enum { FAULTS_FIELD = 10, MAJOR_FAULTS_FIELD = 12 };
    struct attach_usage usage = {.cpu_ns =
                                     strtoull(process_file(tid, "schedstat").start, NULL, 10)};
    struct bytes file = process_file(tid, "status");
    usage.blocks = (uint32_t)strtoull(process_field(file, "voluntary_ctxt_switches"), NULL, 10) - 1;
    usage.preemptions =
        (uint32_t)strtoull(process_field(file, "nonvoluntary_ctxt_switches"), NULL, 10);
    /* The stat that is not under task/ has the sums of all threads. */
    char own_stat[32];
    snprintf(own_stat, sizeof own_stat, "task/%d/stat", tid);
    file = process_file(tid, own_stat);
    usage.faults = (uint32_t)process_stat_field(file, FAULTS_FIELD);
    usage.major_faults = (uint32_t)process_stat_field(file, MAJOR_FAULTS_FIELD);
    return usage;
}

/* A frame's place is its caller's stack pointer. One that was interrupted may not have passed its
 * entry yet, or may have passed its exit; so may one that has called a trampoline of Luge's. */
static void add_open_calls(struct text *list, const struct thread *thread, pid_t inner_tid)
{
    struct stack stack = stack_unwind(thread);
    struct attach_usage usage = usage_of(thread->tid);
    for (size_t i = stack.count; i-- > 2;) {
        const struct stack_frame *frame = &stack.frames[i - 1], *callee = frame - 1;
        if (callee->module && callee->module->kind == MODULE_LUGE)
            break;
        struct attach_frame call = {.address = frame->pc - 1,
                                    .frame = stack.frames[i].sp,
                                    .usage = usage,
                                    .tid = inner_tid};
        if (!frame->is_interrupted && stack_is_threads_own(thread, frame->sp))
            text_add(list, &call, sizeof call);
    }
    /* So that libluge hears of every thread. */
    struct attach_frame none = {.frame = arch_sp(&thread->saved), .usage = usage, .tid = inner_tid};
    text_add(list, &none, sizeof none);
    free(stack.frames);
}

static pid_t inner_tid(pid_t tid, bool is_nested)
{
    struct process_status status;
    return is_nested && process_status(tid, &status) ? status.inner_pid : tid;
}

static void tell_open_calls(uint64_t address, uint64_t room)
{
    struct process_status status = {0};
    struct text list = {0};
    process_status(target.pid, &status);
    for (int tries = 1; calls_have_own_thread() && !crowd_hold(&crowd, calls_thread()->tid);
         tries++)
        if (tries == HOLD_TRIES || usleep(HOLD_PAUSE_US))
            return;
    if (!calls_have_own_thread())
        add_open_calls(&list, calls_thread(), inner_tid(calls_thread()->tid, status.is_nested));
    for (const struct thread *each = crowd.threads; each < crowd.threads + crowd.count; each++)
        if (each->state == THREAD_HELD)
            add_open_calls(&list, each, inner_tid(each->tid, status.is_nested));
    if (list.size / sizeof(struct attach_frame) > room)
        list.size = room * sizeof(struct attach_frame);
    text_add(&list, &(struct attach_frame){0}, sizeof(struct attach_frame));
    target_write(address, list.start, list.size);
    text_free(&list);
}

void favours_grant(const uint64_t *arguments)
{
    uint64_t favour = arguments[1], address = arguments[2], count = arguments[3];
    if (*arguments != ATTACH_MARK)
        return;
    crowd_release(&crowd);
    if (favour == FAVOUR_POOL && recorder)
        hand_pool_over((int)count);
    else if (favour == FAVOUR_EDIT)
        make_edits(address, count);
    else if (favour == FAVOUR_STACKS)
        tell_open_calls(address, count);
}
