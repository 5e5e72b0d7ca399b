/* Keeps the threads' names in the pool up to date, so that they are right after a crash too. */
#ifndef RUNTIME_EVENT_SLOW_NAMES_H
#define RUNTIME_EVENT_SLOW_NAMES_H

#include <pthread.h>

struct track;

/* Tells that the thread has just been given this name. Context: any thread. */
void names_change(pthread_t thread, const char *name);

/* Asks the kernel for all names, for those that were changed in other ways. Context: own work. */
void names_refresh(void);
/* The same for one track, which has a chunk and is not locked. */
void names_refresh_one(struct track *track);

#endif
