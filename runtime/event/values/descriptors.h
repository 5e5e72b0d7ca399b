/* The paths of descriptors. A file may be renamed at any time, so the kernel is asked each time.
 * The name of a socket or a pipe lasts as long as its descriptor, and is kept. Context: a hook. */
#ifndef RUNTIME_EVENT_VALUES_DESCRIPTORS_H
#define RUNTIME_EVENT_VALUES_DESCRIPTORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* `fd` is not negative. Returns how many bytes it has copied, or 0 if it knows no path. With `now`,
 * the ticks, it may keep the answer; 0 asks the kernel, and keeps nothing. */
size_t descriptor_path(int fd, char *to, size_t size, uint64_t now);

/* It has been opened, or is about to be closed. */
void descriptor_changes(int fd);
void descriptors_change(void);

/* A name is kept for so many ticks, which bounds the harm of a change that is made without the C
 * library. 0 keeps none. Context: the control lock. */
void descriptors_keep_for(uint64_t ticks);

#pragma GCC visibility pop

#endif
