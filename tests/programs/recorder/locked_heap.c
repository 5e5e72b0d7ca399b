/* A first scope inside the program's own locked allocator, while another thread toggles. */
#include "../runtime/scenario.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t heap = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool refills;
static int is_refilling, waiters;

LEAF(work)

UNTRACED void lock_heap(void)
{
    if (READ(is_refilling))
        COUNT(waiters);
    pthread_mutex_lock(&heap);
}

LUGE_NO_TRACE void *malloc(size_t size)
{
    lock_heap();
    if (refills) {
        COUNT(is_refilling);
        while (!READ(waiters))
            usleep(1000);
        LUGE_SCOPE("refill", NULL);
    }
    void *memory = __libc_malloc(size);
    pthread_mutex_unlock(&heap);
    return memory;
}

LUGE_NO_TRACE void *calloc(size_t count, size_t size)
{
    lock_heap();
    void *memory = __libc_calloc(count, size);
    pthread_mutex_unlock(&heap);
    return memory;
}

UNTRACED void *refill(void *unused)
{
    (void)unused;
    refills = true;
    void *memory = malloc(1);
    refills = false;
    return memory;
}

SCENARIO(toggles_meanwhile)
{
    pthread_t thread = start_thread(refill);
    while (!READ(is_refilling))
        usleep(1000);
    luge_on("work");
    pthread_join(thread, NULL);
}
