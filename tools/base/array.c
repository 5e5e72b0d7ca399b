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

uint32_t *numbers_below(size_t count)
{
    uint32_t *numbers = array_new(count, sizeof *numbers);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = i;
    return numbers;
}
