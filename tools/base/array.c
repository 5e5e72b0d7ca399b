#include "tools/base/array.h"

#include "tools/base/message.h"

#include <stdlib.h>

static void *checked(void *items)
{
    if (!items)
        fail(EXIT_FAILURE, "out of memory");
    return items;
}

void *array_new(size_t count, size_t item_size)
{
    return checked(calloc(count ? count : 1, item_size));
}

void *array_resize(void *items, size_t count, size_t item_size)
{
    return checked(reallocarray(items, count ? count : 1, item_size));
}
