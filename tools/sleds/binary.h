/* A linked file's sleds and the code around them. */
#ifndef TOOLS_SLEDS_BINARY_H
#define TOOLS_SLEDS_BINARY_H

#include "patcher/arch.h"
#include "tools/code/flow.h"

struct binary {
    Elf *elf;
    struct sled_map map;
    struct image image;
    struct survey survey;
    const char *failure;   /* Why the survey has no parts, or NULL. */
    struct flow flow;      /* The one that was read last. */
    struct bytes untraced; /* Zero-terminated notes from `luge cc`, each "NAME: REASON". */
};

/* Ends the process with a message if the file is no program or shared library for our CPUs. */
void binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

struct sled_site binary_site(const struct binary *binary, const struct sled *sled);

/* Appends a function's name, safe for a terminal. */
void binary_put_name(struct text *out, const char *raw_name, bool keeps_raw);

#endif
