/* What cpu.c finds out for trampolines.S. */
#ifndef RUNTIME_CPU_H
#define RUNTIME_CPU_H

#define VECTORS_SSE 0
#define VECTORS_AVX 1
#define VECTORS_AVX512 2

/* x87, SSE, AVX and AVX-512. No code of ours or of libc's touches AMX's 8 KiB of tiles. */
#define SAVED_COMPONENTS 0xe7
#define XSAVE_HEADER 512
#define XSAVE_HEADER_SIZE 64

/* Offsets and numbers that cpu.c checks. */
#define HANDLERS_CALL 0
#define HANDLERS_ARGUMENT 8
#define HANDLERS_PACKED_IDS 16
#define HANDLERS_ALONE 24
#define SELF_MUTED 12
#define TYPE_ENTRY 0
#define TYPE_EXIT 1
#define TYPE_TAIL 2
#define TYPE_ARGUMENT 3

#endif
