/* Fields that every CPU's trampolines load. hot.c checks them. */
#ifndef RUNTIME_ARCH_OFFSETS_H
#define RUNTIME_ARCH_OFFSETS_H

#define SELF_TRACK 0
#define TRACK_STACK_TOP 24
#define TRACK_UNRECORDED_BELOW 32
#define PROCESS_DIVERTED 33

#endif
