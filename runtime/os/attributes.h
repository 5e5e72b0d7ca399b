/* Short names for the compiler's attributes. */
#ifndef RUNTIME_OS_ATTRIBUTES_H
#define RUNTIME_OS_ATTRIBUTES_H

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* In static TLS, so that no access calls the loader or malloc(). */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

#endif
