/* For libluge.a: the program links libelf itself. */
#include "runtime/os/loader.h"

#include <stddef.h>

extern __attribute__((weak, visibility("hidden"))) _Atomic unsigned __nptl_nthreads;

void loader_load_libelf(void) {}

void loader_prepare_for_chroot(void) {}

bool loader_has_libelf(void)
{
    return true;
}

void *loader_private_symbol(const char *library, const char *name, void *loading)
{
    (void)library, (void)name, (void)loading;
    return NULL;
}

const char *loader_own_path(void)
{
    return NULL;
}

_Atomic unsigned *loader_thread_count(void)
{
    return &__nptl_nthreads;
}
