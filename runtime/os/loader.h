/* What libluge.so asks of dlopen(). libluge.a may be in a program without it, and asks nothing.
 * Context: own work, without the control lock. */
#ifndef RUNTIME_OS_LOADER_H
#define RUNTIME_OS_LOADER_H

#include <stdbool.h>

/* Privately: as a dependency, libelf and zlib would be in every lookup of the program's, and take
 * the place of a plugin's own crc32() or inflate(). */
void loader_load_libelf(void);
/* Loads it now if the program may call chroot(), after which it is out of reach. Context: once, at
 * load. */
void loader_prepare_for_chroot(void);
/* Context: any. */
bool loader_has_libelf(void);

/* A symbol of a library that is loaded, but not in the global scope; or NULL. Opening it runs its
 * constructors, so if `loading` is an address in a library that is being loaded, that one must be
 * it or need it. */
void *loader_private_symbol(const char *library, const char *name, void *loading);

/* The path of libluge.so; NULL for libluge.a. */
const char *loader_own_path(void);

/* glibc's count of the threads that keep the process alive; NULL if it cannot be found. */
_Atomic unsigned *loader_thread_count(void);

#endif
