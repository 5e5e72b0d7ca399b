#include "runtime/os/sanitizers.h"

#include "fdr/base/clock.h"
#include "runtime/os/attributes.h"

#define IF_PRESENT EXPORT __attribute__((weak))

IF_PRESENT void __msan_scoped_disable_interceptor_checks(void);
IF_PRESENT void __msan_scoped_enable_interceptor_checks(void);
/* ThreadSanitizer's. They cover writes too, and clang's programs export no other such pair. */
IF_PRESENT void AnnotateIgnoreReadsBegin(const char *file, int line);
IF_PRESENT void AnnotateIgnoreReadsEnd(const char *file, int line);

void sanitizers_look_away(void)
{
    if (__msan_scoped_disable_interceptor_checks)
        __msan_scoped_disable_interceptor_checks();
    if (AnnotateIgnoreReadsBegin && AnnotateIgnoreReadsEnd)
        AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

void sanitizers_look_again(void)
{
    if (__msan_scoped_enable_interceptor_checks)
        __msan_scoped_enable_interceptor_checks();
    if (AnnotateIgnoreReadsBegin && AnnotateIgnoreReadsEnd)
        AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

struct timespec sanitizer_safe_deadline(time_t seconds)
{
    return timespec_of(clock_ns(CLOCK_REALTIME) + (uint64_t)seconds * NS_PER_SECOND);
}
