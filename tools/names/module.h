/* A program or a library whose functions were traced. */
#ifndef TOOLS_NAMES_MODULE_H
#define TOOLS_NAMES_MODULE_H

#include <stdbool.h>
#include <stdint.h>

/* An ELF file; a trace has one entry however many processes and logs load it. */
struct module {
    const char *path;
    const uint8_t *build_id;
    uint32_t build_id_size;
    bool is_program;
};

#endif
