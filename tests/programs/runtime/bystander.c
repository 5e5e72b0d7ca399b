/* Has no sleds. Prints what a preloaded library could have disturbed. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

__attribute__((weak)) char *dlerror(void);

int main(void)
{
    int error = errno;
    printf("errno=%d\ndlerror=%d\n", error, dlerror && dlerror());
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, "[stack]"))
            printf("stack=%.4s\n", strchr(line, ' ') + 1);
    return 3;
}
