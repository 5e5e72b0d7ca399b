/* mlockall() for a traced program. */
#ifndef RUNTIME_ENTRY_MEMORY_LOCK_H
#define RUNTIME_ENTRY_MEMORY_LOCK_H

/* Does as `lock_all` would, but leaves Luge's reservations, of a gigabyte or more, unfilled. */
int memory_lock_all(int (*lock_all)(int), int flags);

#endif
