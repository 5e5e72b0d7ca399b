/* For libluge.a: the program links libelf itself. */
#include "runtime/os/loader.h"

#include <stddef.h>

void loader_load_libelf(void) {}

bool loader_has_libelf(void)
{
    return true;
}

void *loader_private_symbol(const char *library, const char *name, void *loading)
{
    (void)library, (void)name, (void)loading;
    return NULL;
}
