#include "tools/recorder/beside.h"

#include "fdr/protocol/pool_run.h"
#include "tools/base/message.h"
#include "tools/recorder/door.h"
#include "tools/recorder/life.h"
#include "tools/recorder/sweep.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { SOCKET = 3, FIRST_LOOK_US = 200, RAREST_LOOK_US = 250000 };
/* A service manager sends SIGTERM to the program too, which may still have calls to make. */
enum { TERM_GRACE_S = 3 };

static struct recorder recorder;

/* Under the recorder's lock. The last process has said that it ends, or has exec'd. */
static bool ended_in_order;

static int save(uint64_t end_ticks, bool is_last)
{
    bool died = !ended_in_order || !recorder.pool.header->recorder.starter_ended_in_order;
    struct save_request request = {
        .end_ticks = end_ticks, .is_still = is_last, .died = is_last && died};
    int error = recorder.is_saved ? 0 : recorder_save(&recorder, request);
    recorder.is_saved = is_last && !error;
    recorder.pool.header->ring_file.is_saved = recorder.is_saved;
    return error;
}

/* Context: the recorder's lock. */
static _Noreturn void finish(uint64_t end_ticks)
{
    recorder_close(&recorder);
    store_end(&recorder.store, save(end_ticks, true));
    _exit(EXIT_SUCCESS);
}

static void answer_ending(struct recorder *same, const struct question *question)
{
    uint64_t now = recorder_now(&recorder);
    pthread_mutex_lock(&same->lock);
    if (question->kind == QUESTION_STOP)
        recorder_close(same);
    bool is_last = same->is_closed || !recorder_has_users(same), was_saved = same->is_saved;
    ended_in_order |= is_last;
    int error = is_last || question->kind == QUESTION_LEAVE ? save(now, is_last) : 0;
    /* A process that has just called exec may yet join. After a failed stop comes another. */
    bool ends = is_last && (!error || question->kind == QUESTION_EXIT) &&
                (same->is_closed || error ||
                 !sweep_find_lingerers(&same->pool, same->store.inode, question->asker).lack_pool);
    if (ends) {
        recorder_close(same);
        store_end(&same->store, error);
    }
    question_answer(&same->pool, question,
                    error                   ? error
                    : is_last && !was_saved ? LOG_IS_WRITTEN
                                            : OTHERS_GO_ON);
    if (ends)
        _exit(EXIT_SUCCESS);
    pthread_mutex_unlock(&same->lock);
}

/* Returns if a process joins. */
static void finish_when_alone(void)
{
    uint64_t end_ticks = recorder_now(&recorder), start = clock_ns(CLOCK_MONOTONIC);
    for (unsigned pause_us = FIRST_LOOK_US;; pause_us = MIN(2 * pause_us, RAREST_LOOK_US)) {
        pthread_mutex_lock(&recorder.lock);
        if (recorder_has_users(&recorder)) {
            ended_in_order = false;
            pthread_mutex_unlock(&recorder.lock);
            return;
        }
        struct lingerers found = sweep_find_lingerers(&recorder.pool, recorder.store.inode, 0);
        bool waited_long = clock_ns(CLOCK_MONOTONIC) - start >= EXEC_GRACE_NS;
        if (found.lack_pool && waited_long && !found.have_pool)
            recorder.pool.header->recorder.starter_ended_in_order = ended_in_order = true;
        if (!found.have_pool && (!found.lack_pool || waited_long))
            finish(end_ticks);
        pthread_mutex_unlock(&recorder.lock);
        usleep(found.have_pool ? pause_us : MIN(pause_us, 10000));
    }
}

static void *wait_for_the_last(void *unused)
{
    for (;; finish_when_alone()) {
        if (flock(recorder.watch_fd, LOCK_EX))
            usleep(RAREST_LOOK_US);
        flock(recorder.watch_fd, LOCK_UN);
    }
    return unused;
}

/* Keeps nothing of the program's but the socket. */
static void leave_the_program(int socket)
{
    dup2(socket, SOCKET);
    closefrom(SOCKET + 1);
    int nowhere = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < SOCKET; fd++)
        if (nowhere < 0 ? dup2(SOCKET, fd) < 0 : nowhere != fd && dup2(nowhere, fd) < 0)
            close(fd);
    if (nowhere > SOCKET)
        close(nowhere);
    (void)!chdir("/");
    prctl(PR_SET_NAME, RECORDER_NAME);
    sigset_t blocked;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGTERM, SIG_DFL);
}

static bool read_options(void)
{
    int copy = dup(SOCKET);
    FILE *stream = copy < 0 ? NULL : fdopen(copy, "r");
    char *text = NULL;
    ssize_t size = stream ? getdelim(&text, &(size_t){0}, '\0', stream) : 0;
    bool is_read = size > 0 && !text[size - 1] && options_parse(&recorder.options, text);
    free(text);
    if (stream)
        fclose(stream);
    return is_read && recorder.options.output;
}

int beside_main(int argc, char **argv)
{
    enum { KIND, FD, STARTER, WAY, WORDS };
    if (argc != WORDS)
        fail(EXIT_USAGE, RECORDER_FLAG " is only for programs that start their own recorder");
    /* The program then records without us. */
    if (strcmp(argv[KIND], handover_kind()) != 0)
        return EXIT_FAILURE;
    leave_the_program((int)strtol(argv[FD], NULL, 10));
    if (!read_options())
        return EXIT_FAILURE;
    bool is_from_call = !strcmp(argv[WAY], RECORDER_WAY_CALL);
    const struct options *options = &recorder.options;
    /* Only luge_start() has a caller that can mend a bad output and try again. */
    int error = recorder_open(
        &recorder,
        (struct store_request){.output = options->output,
                               .shape = pool_shape_for(options_ring_or_default(options), 0),
                               .takes_other_name = true,
                               .may_use_memory = !is_from_call});
    if (error) {
        door_hand_over(&recorder, SOCKET, error, -1);
        return EXIT_FAILURE;
    }
    recorder.answer_ending = answer_ending;
    recorder.pool.header->recorder.starter = (pid_t)strtol(argv[STARTER], NULL, 10);
    pool_add_run_of(&recorder.pool, recorder.pool.header->recorder.starter);
    if (!is_from_call)
        door_open_for_descendants(strtoull(argv[WAY], NULL, 16));
    if (door_hand_over(&recorder, SOCKET, 0, recorder.store.presence_fd)) {
        store_cancel(&recorder.store);
        return EXIT_FAILURE;
    }
    close(SOCKET);
    close(recorder.store.presence_fd);
    recorder.store.presence_fd = -1;
    recorder_start(&recorder);
    door_start(&recorder);
    recorder_thread(wait_for_the_last, NULL);

    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    while (sigwaitinfo(&term, NULL) < 0)
        continue;
    sleep(TERM_GRACE_S);
    pthread_mutex_lock(&recorder.lock);
    recorder.pool.header->recorder.starter_ended_in_order = ended_in_order = true;
    finish(recorder_now(&recorder));
}
