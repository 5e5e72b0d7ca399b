// Programs written for LLVM's XRay runtime. They also build against LLVM's headers.
#include "../scenario.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#define HAS_EVENTS __attribute__((xray_always_instrument))

UNTRACED void start(const char *extra = "", const char *mode = "xray-fdr")
{
    char config[256];
    snprintf(config, sizeof config,
             "func_duration_threshold_us=0:buffer_size=65536:buffer_max=256:%s", extra);
    EXPECT(__xray_log_select_mode(mode) == XRAY_REGISTRATION_OK);
    EXPECT(__xray_log_init_mode(mode, config) == XRAY_LOG_INITIALIZED);
    EXPECT(__xray_patch() == SUCCESS);
}

UNTRACED void stop()
{
    EXPECT(__xray_log_finalize() == XRAY_LOG_FINALIZED);
    EXPECT(__xray_log_flushLog() == XRAY_LOG_FLUSHED);
}

LEAF(inner)
LEAF(work)
LEAF(before)
LEAF(after)

TRACED void outer()
{
    REPEAT(3)
        inner();
}

SCENARIO(baseline)
{
    start("", *argument ? argument : "xray-fdr");
    REPEAT(100)
        outer();
    if (!given("no_flush"))
        stop();
}

SCENARIO(empty)
{
    start();
    stop();
}

TRACED void slow()
{
    usleep(30000);
}

// Leaves everything to the environment.
SCENARIO(no_interface)
{
    REPEAT(atol(argument))
        work();
    slow();
}

SCENARIO(configured)
{
    EXPECT(__xray_log_init_mode("xray-fdr", argument) == XRAY_LOG_INITIALIZED);
    EXPECT(__xray_patch() == SUCCESS);
    REPEAT(100)
        work();
    slow();
    stop();
}

UNTRACED void *work_a_lot(void *)
{
    REPEAT(20000)
        work();
    return nullptr;
}

SCENARIO(plain_threads)
{
    start("buffer_size=16384:buffer_max=1000");
    run_threads(4, work_a_lot);
    stop();
}

static pthread_barrier_t barrier;

UNTRACED void *work_and_stay(void *)
{
    REPEAT(10)
        work();
    pthread_barrier_wait(&barrier);
    return nullptr;
}

SCENARIO(few_buffers)
{
    start("buffer_max=4");
    pthread_barrier_init(&barrier, nullptr, 16);
    run_threads(16, work_and_stay);
    stop();
}

TRACED void phase()
{
    REPEAT(50000)
        work();
}

TRACED void root()
{
    phase();
    after();
}

SCENARIO(ring_wrap)
{
    start("buffer_size=4096:buffer_max=4");
    root();
    stop();
}

SCENARIO(missing_folder)
{
    start();
    REPEAT(100)
        work();
    EXPECT(__xray_log_finalize() == XRAY_LOG_FINALIZED);
    EXPECT(__xray_log_flushLog() != XRAY_LOG_FLUSHED);
    mkdir("missing", 0700);
    EXPECT(__xray_log_flushLog() == XRAY_LOG_FLUSHED);
}

SCENARIO(forks)
{
    start();
    REPEAT(10)
        before();
    pid_t child = fork();
    REPEAT(child ? 20 : 30)
        work();
    stop();
    if (!child)
        _exit(0);
    await(child);
    TELL("parent", getpid());
    TELL("child", child);
}

static int cycle;

// Each call says in which cycle it began.
TRACED HAS_EVENTS void cycle_work()
{
    char number = (char)READ(cycle);
    __xray_customevent(&number, 1);
    usleep(100);
}

SCENARIO(restart_cycles)
{
    int lowest_descriptor = dup(1);
    close(lowest_descriptor);
    start_workers(4, cycle_work);
    REPEAT(20) {
        COUNT(cycle);
        start();
        usleep(3000);
        before();
        stop();
    }
    stop_workers();
    EXPECT(dup(1) == lowest_descriptor);
}

UNTRACED void compute()
{
    REPEAT(100)
        outer();
}

SCENARIO(patch_loop)
{
    start("buffer_size=16384:buffer_max=16");
    start_workers(4, compute);
    REPEAT(3000)
        EXPECT(__xray_unpatch() == SUCCESS && __xray_patch() == SUCCESS);
    stop_workers();
    compute();
    stop();
}

UNTRACED int32_t id_of(void (*function)())
{
    for (int32_t id = (int32_t)__xray_max_function_id(); id > 0; id--)
        if (__xray_function_address(id) == (uintptr_t)function)
            return id;
    return 0;
}

SCENARIO(one_function)
{
    start();
    EXPECT(__xray_unpatch() == SUCCESS && __xray_patch_function(id_of(inner)) == SUCCESS);
    outer();
    stop();
    TELL("id", id_of(inner));
}

static int pieces_file;

UNTRACED void append_piece(const char *mode, XRayBuffer piece)
{
    EXPECT(!strcmp(mode, "xray-fdr"));
    EXPECT(write(pieces_file, piece.Data, piece.Size) == (ssize_t)piece.Size);
}

SCENARIO(in_memory)
{
    start("no_file_flush=true");
    REPEAT(100)
        outer();
    pieces_file = creat("pieces.xray", 0600);
    EXPECT(__xray_log_finalize() == XRAY_LOG_FINALIZED);
    EXPECT(__xray_log_process_buffers(append_piece) == XRAY_LOG_FLUSHED);
    EXPECT(__xray_log_flushLog() == XRAY_LOG_FLUSHED);
}

// The parameters have the order of the builtins' own, which keeps clang's sleds from mixing them.
TRACED HAS_EVENTS void emit(const char *payload, size_t size)
{
    __xray_customevent(payload, size);
}

TRACED HAS_EVENTS void emit_typed(size_t type, const char *payload, size_t size)
{
    __xray_typedevent(type, payload, size);
}

SCENARIO(events)
{
    start("", argument);
    emit(UNKNOWN("custom-payload"), 14);
    emit_typed(7, UNKNOWN("typed-payload"), 13);
    stop();
}

SCENARIO(every_byte)
{
    char payload[256];
    for (int i = 0; i < 256; i++)
        payload[i] = (char)i;
    start();
    emit(payload, sizeof payload);
    after();
    stop();
}

SCENARIO(big_event)
{
    size_t size = (size_t)atol(argument);
    char *payload = (char *)memset(malloc(size + 1), 'x', size);
    start("buffer_size=16384:buffer_max=100");
    REPEAT(10)
        before();
    if (given("typed"))
        emit_typed(7, payload, size);
    else
        emit(payload, size);
    REPEAT(10)
        after();
    stop();
    free(payload);
}

TRACED HAS_EVENTS void nap()
{
    sleep(5);
    if (gettid() == getpid())
        __xray_customevent("awake", 5);
}

UNTRACED void *take_a_nap(void *)
{
    nap();
    after();
    return nullptr;
}

SCENARIO(long_gap)
{
    start();
    pthread_t thread = start_thread(take_a_nap);
    long begin = now_ns();
    take_a_nap(nullptr);
    TELL("ns", now_ns() - begin);
    pthread_join(thread, nullptr);
    stop();
}

UNTRACED void print_call(int32_t id, XRayEntryType kind)
{
    printf("%s %d\n", id == id_of(work) ? "work" : "other", kind);
}

UNTRACED void print_custom(void *payload, size_t size)
{
    printf("custom %.*s\n", (int)size, (char *)payload);
}

// LLVM 14's header gives the type only 16 bits.
template <class Type> UNTRACED void print_typed(Type type, const void *payload, size_t size)
{
    printf("typed %zu %.*s\n", (size_t)type, (int)size, (const char *)payload);
}

SCENARIO(handlers)
{
    EXPECT(__xray_set_handler(print_call) && __xray_patch() == SUCCESS);
    work();
    EXPECT(__xray_remove_handler());
    EXPECT(__xray_set_customevent_handler(print_custom));
    EXPECT(__xray_set_typedevent_handler(print_typed));
    REPEAT(2) {
        emit(UNKNOWN("abc"), 2);
        emit_typed(70000, UNKNOWN("def"), 3);
        EXPECT(__xray_remove_customevent_handler() && __xray_remove_typedevent_handler());
    }
}

TRACED __attribute__((xray_always_instrument, xray_log_args(1))) void with_argument(long x)
{
    asm volatile("" ::"r"(x));
}

SCENARIO(logs_an_argument)
{
    start("", argument);
    with_argument(424242);
    stop();
}

TRACED void passes_on(long x)
{
    with_argument(x);
}

SCENARIO(short_arguments)
{
    start("func_duration_threshold_us=60000000", argument);
    REPEAT(100) {
        passes_on(left_);
        work();
    }
    stop();
}

UNTRACED void print_argument(int32_t, XRayEntryType kind, uint64_t value)
{
    printf("argument %d %lu\n", kind, value);
}

SCENARIO(argument_handler)
{
    EXPECT(__xray_set_handler(print_call) && __xray_set_handler_arg1(print_argument));
    EXPECT(__xray_patch() == SUCCESS);
    with_argument(424242);
    EXPECT(__xray_remove_handler_arg1());
    with_argument(1);
}

#ifdef DEFAULT_OPTIONS
extern "C" LUGE_NO_TRACE const char *__xray_default_options()
{
    return DEFAULT_OPTIONS;
}
#endif
