/* The whole file behind a loaded module, reached through the module's own memory. That needs no
 * path and no privilege, so it works for a file that is deleted, unreadable or outside a chroot. */
#ifndef RUNTIME_OS_LOADED_FILE_H
#define RUNTIME_OS_LOADED_FILE_H

#include <link.h>

struct loaded_file {
    char *bytes; /* Read-only. NULL before Linux 5.14, and for a module whose memory is locked. */
    size_t size;
};

/* The module must stay loaded meanwhile. */
struct loaded_file loaded_file_map(const struct dl_phdr_info *loaded);
void loaded_file_unmap(struct loaded_file file);

#endif
