/* A plugin with a function of its own that zlib has too. */
#include <stddef.h>

__attribute__((noinline)) long crc32(const char *text, size_t size)
{
    long sum = 0;
    while (size--)
        sum += *text++;
    return sum;
}

long run(void)
{
    return crc32("ab", 2);
}
