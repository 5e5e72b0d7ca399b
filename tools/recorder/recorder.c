#include "tools/recorder/recorder.h"

#include "fdr/pool/clock.h"
#include "tools/base/message.h"

#include <stdlib.h>
#include <string.h>

uint64_t recorder_now(struct recorder *recorder)
{
    pool_check_clock(&recorder->pool);
    return ticks_now();
}

pthread_t recorder_thread(void *(*run)(void *), void *argument)
{
    /* Enough for the demangler. The default would use up a small limit on address space. */
    enum { STACK_SIZE = 2 << 20 };
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (error)
        fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
    return thread;
}
