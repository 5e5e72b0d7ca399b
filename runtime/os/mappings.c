#include "runtime/os/mappings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void mappings_for_each(bool (*visit)(const struct mapping *mapping, void *context), void *context)
{
    FILE *list = fopen("/proc/self/maps", "re");
    if (!list)
        return;
    char *line = NULL, *rest;
    for (size_t capacity = 0; getline(&line, &capacity, list) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        struct mapping mapping = {.start = strtoull(line, &rest, 16), .path = strchr(line, '/')};
        mapping.end = strtoull(rest + 1, &rest, 16);
        mapping.is_readable = !strncmp(rest, " r", 2);
        mapping.is_generated_code =
            mapping.is_readable && rest[2] && rest[3] == 'x' && !strpbrk(rest, "/[");
        if (!visit(&mapping, context))
            break;
    }
    free(line);
    fclose(list);
}
