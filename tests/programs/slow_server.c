/* Handles as many requests as its argument says, or goes on for ever. One in fifty is slow. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noinline)) void wait_for_disk(void)
{
    usleep(50000);
    sink++;
}

__attribute__((noinline)) void handle(long request)
{
    if (request % 50 == 49)
        wait_for_disk();
    sink++;
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
    puts("ready");
    fflush(stdout);
    for (long request = 0; request != count; request++)
        handle(request);
    return 0;
}
