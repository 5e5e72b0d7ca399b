/* What every CPU's trampolines know of the C structures. offsets.c checks it. */
#ifndef RUNTIME_ARCH_OFFSETS_H
#define RUNTIME_ARCH_OFFSETS_H

#define SELF_TRACK 0
#define SELF_LEVEL 8
#define SELF_CPU 16
#define SELF_PROGRESS 24
#define SELF_SEGMENT 32
#define SELF_FRAMES 40
#define SELF_EARLY_TICKS 48
#define SELF_RUN_END 56

#define TRACK_EPOCH 12
#define TRACK_STACK_TOP 24
#define TRACK_UNRECORDED_BELOW 32
#define TRACK_NEAR 40
#define TRACK_LEAN_END 48
#define TRACK_DEADLINE 56
#define TRACK_FULL_PROGRESS 64
#define TRACK_CPU 76

#define SEGMENT_PROGRESS 0
#define SEGMENT_LAST_TICKS 8
#define SEGMENT_FINAL 24

#define FRAME_KEY 0
#define FRAME_START 8
#define FRAME_ID 16 /* Its scope follows, and one store sets both. */
#define FRAME_SIZE 32

/* In its id. */
#define SAMPLED_BIT 23
#define ARRIVAL_BIT 0x20000000
#define ARRIVAL_MASK 0x203fffff

#define PROCESS_EPOCH 0
#define PROCESS_IDS 8
#define PROCESS_LEAST_NOTABLE 16
#define PROCESS_DIVERTED 24
#define PROCESS_IS_LEAN 25

#define LEAN_RECORDED_BIT 0
#define LEAN_VALUES_BIT 2
#define LEAN_UNTIMED_BIT 3
#define LEAN_RECORDED (1 << LEAN_RECORDED_BIT)
#define LEAN_VALUES (1 << LEAN_VALUES_BIT)
#define LEAN_UNTIMED (1 << LEAN_UNTIMED_BIT)

#define END_MASK 0xfffff /* Of a segment's progress. */
#define TOP_SHIFT 35     /* From that to the top frame's offset. */
#define ENTRY_PROGRESS 0x10000100008
#define EXIT_PROGRESS (8 - 0x10000000000)

/* Bytes of untimed records after a timed one: the least, and the bits of the time that add to it.
 */
#define RUN_LEAST (56 * 8)
#define RUN_SPREAD 0x7f

#define RECORD_ID_SHIFT 4
#define RECORD_EXIT 2

#endif
