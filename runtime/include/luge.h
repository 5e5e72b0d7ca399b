/* Luge's interface, for C and C++. A result below zero is -errno, and its cause is also written to
 * standard error. No function changes errno. */
#ifndef LUGE_H
#define LUGE_H

#include <stdint.h>

/* Before a function: it gets no sleds, so it is never traced. */
#ifdef __clang__
#define LUGE_NO_TRACE __attribute__((xray_never_instrument))
#else
#define LUGE_NO_TRACE __attribute__((no_instrument_function))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Starts recording, with options such as "ring=64M output=app.xray", or NULL. Gives -EINVAL for a
 * bad option, and -EALREADY if this process records already. Under `luge record` it does nothing,
 * and gives 0. */
int luge_start(const char *options);

/* Switch the functions whose raw or demangled names match, also in libraries loaded later. NULL is
 * every function that `only` and `skip` allow. They give how many changed, or -ENOENT if none
 * matches. A call that is open when its function goes off still gets its end. */
int luge_on(const char *glob);
int luge_off(const char *glob);

/* The time on the trace's clock, for `since`. */
uint64_t luge_now(void);

/* Saves what is kept, from `since` on (0: all), while recording goes on. Async-signal-safe. */
int luge_snapshot(const char *path, uint64_t since);

/* Switches every function off and writes the log. After a failure it may be called again. A normal
 * exit does the same. */
int luge_stop(void);

/* A named scope that nests with traced calls; luge_end() ends the stack's newest. Both strings are
 * copied; `detail` may be NULL. */
void luge_begin(const char *name, const char *detail);
void luge_end(void);

/* A named span that nests with nothing: it may outlive its function, cross co_await, and end on any
 * thread. The handle is 0 while nothing is recorded. Ending 0, or a span that has ended, does
 * nothing. Async-signal-safe. */
typedef uint64_t luge_span;
luge_span luge_span_begin(const char *name, const char *detail);
void luge_span_end(luge_span span);

/* An instant, and a value to plot. Async-signal-safe. */
void luge_mark(const char *name, const char *detail);
void luge_counter(const char *name, int64_t value);

/* Not for direct use. The first spares the two calls of a scope while nothing is recorded. */
extern volatile char luge_recording_;
uint32_t luge_scope_begin_(const char *name, const char *detail);
void luge_scope_close_(uint32_t scope);

#ifdef __cplusplus
}
#endif

#define LUGE_INLINE_ __attribute__((always_inline)) static __inline__

/* A tail call would end the function before its scope. */
#define LUGE_NO_TAIL_CALL_ __asm__ __volatile__("")

LUGE_INLINE_ void luge_begin_(const char *name, const char *detail)
{
    if (luge_recording_)
        luge_begin(name, detail);
}

LUGE_INLINE_ void luge_end_(void)
{
    if (luge_recording_)
        luge_end();
    LUGE_NO_TAIL_CALL_;
}

#define luge_begin(...) luge_begin_(__VA_ARGS__)
#define luge_end(...) luge_end_(__VA_ARGS__)

/* A scope from here to the end of the block. Its end never ends another. */
#define LUGE_SCOPE(name, detail)                                                 \
    __attribute__((cleanup(luge_scope_end_), unused)) const uint32_t LUGE_JOIN_( \
        luge_scope_, __COUNTER__) = luge_scope_open_(name, detail)

/* A span with a handle, from here to the end of the block. For coroutines. */
#define LUGE_SPAN(name, detail)                                                  \
    __attribute__((cleanup(luge_span_end_), unused)) const luge_span LUGE_JOIN_( \
        luge_span_, __COUNTER__) = luge_span_begin(name, detail)

#define LUGE_JOIN_(left, right) LUGE_PASTE_(left, right)
#define LUGE_PASTE_(left, right) left##right

LUGE_INLINE_ uint32_t luge_scope_open_(const char *name, const char *detail)
{
    return luge_recording_ ? luge_scope_begin_(name, detail) : 0;
}

LUGE_INLINE_ void luge_scope_end_(const uint32_t *scope)
{
    if (*scope)
        luge_scope_close_(*scope);
    LUGE_NO_TAIL_CALL_;
}

LUGE_INLINE_ void luge_span_end_(const luge_span *span)
{
    luge_span_end(*span);
}

#endif
