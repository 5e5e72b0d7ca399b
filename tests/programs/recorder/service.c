/* Programs that behave as services do: they fork, drop root, crash and are restarted. */
#include "../runtime/scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <ucontext.h>

enum { WORKERS = 3, NOBODY = 65534 };

LEAF(work)
LEAF(parse)
LEAF(first_run)
LEAF(later_run)

TRACED void query(void)
{
    usleep(150000);
}

TRACED void doomed(void)
{
    raise(SIGKILL);
}

TRACED void handle_request(char kind)
{
    parse();
    REPEAT(kind == 'f' ? 200000 : 0)
        work();
    if (kind == 's')
        query();
    if (kind == 'k')
        doomed();
}

static struct {
    pid_t pid;
    int socket;
} staff[WORKERS];

UNTRACED void hire(int number)
{
    int ends[2];
    EXPECT(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if ((staff[number].pid = fork())) {
        close(ends[1]);
        staff[number].socket = ends[0];
        /* By then it has joined the recording. */
        EXPECT(read(ends[0], &(char){0}, 1) == 1);
        return;
    }
    EXPECT(geteuid() || given("keeps_root") || (!setgid(NOBODY) && !setuid(NOBODY)));
    close(ends[0]);
    EXPECT(write(ends[1], "", 1) == 1);
    for (char kind; read(ends[1], &kind, 1) == 1 && kind != 'q';) {
        handle_request(kind);
        EXPECT(write(ends[1], &kind, 1) == 1);
    }
    exit(0);
}

UNTRACED void ask(int number, char kind)
{
    EXPECT(write(staff[number].socket, &kind, 1) == 1);
    bool answers = kind != 'q' && kind != 'k';
    EXPECT(!answers || read(staff[number].socket, &kind, 1) == 1);
    if (answers)
        return;
    int status;
    EXPECT(waitpid(staff[number].pid, &status, 0) > 0 && status == (kind == 'k' ? SIGKILL : 0));
    close(staff[number].socket);
}

/* For each character read: 'r' is a request to each worker and 'f' a flood, 's' is a slow request
 * to the first and 'k' a fatal one, and 'h' replaces them all. */
SCENARIO(serves)
{
    for (int i = 0; i < WORKERS; i++)
        hire(i);
    for (char order = 0; order != 'q';) {
        TELL("pid", staff[0].pid);
        if (read(0, &order, 1) != 1)
            order = 'q';
        for (int i = 0; i < (order == 's' || order == 'k' ? 1 : WORKERS); i++) {
            ask(i, (char)(order == 'h' ? 'q' : order));
            if (order == 'h' || order == 'k')
                hire(i);
        }
    }
}

SCENARIO(runs_once)
{
    if (given("first"))
        first_run();
    else
        later_run();
    if (given("slow"))
        handle_request('s');
    if (given("dies"))
        doomed();
}

static int child_signals;

UNTRACED void count_signal(int number)
{
    (void)number;
    COUNT(child_signals);
}

SCENARIO(looks_for_the_recorder)
{
    int ends[2];
    signal(SIGCHLD, count_signal);
    EXPECT(!pipe(ends) && (!given("subreaper") || !prctl(PR_SET_CHILD_SUBREAPER, 1)));
    REPEAT(2) {
        EXPECT(!luge_start("trigger=handle_request>50ms"));
        close(ends[1]);
        TELL("pipe_is_closed", poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 10000));
        TELL("has_children", waitpid(-1, NULL, WNOHANG) != -1);
        handle_request('s');
        EXPECT(!luge_stop());
        usleep(20000);
    }
    TELL("signals", child_signals);
}

/* Starts itself again, in the way that its arguments say. */
SCENARIO(moves_and_executes)
{
    char *program = realpath(*command_line, NULL), command[4096];
    work();
    EXPECT(!chdir("/") && (!given("drops_root") || (!setgid(NOBODY) && !setuid(NOBODY))));
    snprintf(command, sizeof command, "%s '%s' runs_once; true",
             given("apart") ? "unshare -rn" : "", program);
    if (given("directly"))
        execl(program, program, "runs_once", NULL);
    EXPECT(!system(command));
}

UNTRACED bool imports_are_redirected(void)
{
    return (void *)swapcontext != dlsym(RTLD_DEFAULT, "swapcontext");
}

UNTRACED long entry_of(void (*function)(void))
{
    return *(volatile short *)function;
}

/* Waits for a line, makes calls until it has left the recording, and starts another. */
SCENARIO(outlives_its_recording)
{
    long traced = entry_of(work);
    TELL("redirected", imports_are_redirected());
    getchar();
    for (long end = now_ns() + 30000000000; entry_of(work) == traced && now_ns() < end;)
        work();
    TELL("is_idle", entry_of(work) != traced && entry_of(parse) == entry_of(work));
    TELL("still_redirected", imports_are_redirected());
    TELL("start", luge_start("output=again.xray"));
    later_run();
    TELL("stop", luge_stop());
    TELL("redirected_after_stop", imports_are_redirected());
}

SCENARIO(stops_with_a_worker)
{
    EXPECT(!luge_start(NULL));
    long traced = entry_of(work);
    int ends[2];
    EXPECT(!pipe(ends));
    pid_t child = fork();
    if (!child) {
        parse();
        EXPECT(write(ends[1], "", 1) == 1);
        while (entry_of(work) == traced)
            work(), usleep(1000);
        exit(0);
    }
    EXPECT(read(ends[0], &(char){0}, 1) == 1 && !luge_stop());
    await(child);
}

/* The children make a scope, which their parent has not named. */
SCENARIO(forks_for_each_request)
{
    REPEAT(atol(argument)) {
        pid_t child = fork();
        if (!child) {
            LUGE_SCOPE("request", NULL);
            parse();
            _exit(0);
        }
        await(child);
    }
}

SCENARIO(kills_busy_children)
{
    for (int i = 0; i < atoi(argument); i++) {
        pid_t child = fork();
        if (!child)
            for (;;)
                work();
        usleep(300 + i % 7 * 100);
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    /* The recorder looks for the dead once a second. */
    for (int round = 0; round < 25; round++) {
        usleep(100000);
        REPEAT(20000)
            parse();
    }
}

UNTRACED void *serve_slowly(void *unused)
{
    TELL("pid", getpid());
    getchar();
    handle_request('s');
    printf("flushed=1\n");
    return unused;
}

SCENARIO(main_thread_ends)
{
    start_thread(serve_slowly);
    pthread_exit(NULL);
}

UNTRACED void *name_self(void *unused)
{
    work();
    prctl(PR_SET_NAME, "by itself");
    sem_post(&workers.started);
    pause();
    return unused;
}

SCENARIO(renames_and_dies)
{
    sem_init(&workers.started, 0, 0);
    start_thread(name_self);
    pthread_t other = start_thread(name_self);
    REPEAT(2)
        sem_wait(&workers.started);
    pthread_setname_np(other, "by another");
    doomed();
}
