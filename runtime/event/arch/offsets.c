#include "runtime/event/arch/offsets.h"

#include "runtime/event/track.h"

#define CHECK(type, field, offset) _Static_assert(offsetof(struct type, field) == (offset), #offset)

CHECK(self, track, SELF_TRACK);
CHECK(self, level, SELF_LEVEL);
CHECK(self, cpu, SELF_CPU);
CHECK(self, progress, SELF_PROGRESS);
CHECK(self, segment, SELF_SEGMENT);
CHECK(self, frames, SELF_FRAMES);
CHECK(self, early_ticks, SELF_EARLY_TICKS);
CHECK(self, run_end, SELF_RUN_END);
CHECK(track, epoch, TRACK_EPOCH);
CHECK(track, stack_top, TRACK_STACK_TOP);
CHECK(track, unrecorded_below, TRACK_UNRECORDED_BELOW);
CHECK(track, near, TRACK_NEAR);
CHECK(track, lean_end, TRACK_LEAN_END);
CHECK(track, deadline, TRACK_DEADLINE);
CHECK(track, full_progress, TRACK_FULL_PROGRESS);
CHECK(track, cpu, TRACK_CPU);
CHECK(pool_segment, progress, SEGMENT_PROGRESS);
CHECK(pool_segment, last_ticks, SEGMENT_LAST_TICKS);
CHECK(pool_segment, final, SEGMENT_FINAL);
CHECK(frame, key, FRAME_KEY);
CHECK(frame, start, FRAME_START);
CHECK(frame, id, FRAME_ID);
CHECK(frame, scope, FRAME_ID + sizeof(uint32_t));
CHECK(process, diverted, PROCESS_DIVERTED);
CHECK(process, is_lean, PROCESS_IS_LEAN);
CHECK(process, epoch, PROCESS_EPOCH);
CHECK(process, ids, PROCESS_IDS);
CHECK(process, least_notable_ticks, PROCESS_LEAST_NOTABLE);

#define RECORD sizeof(struct fdr_function)

_Static_assert(sizeof(struct frame) == FRAME_SIZE && PROGRESS_DEPTH >> TOP_SHIFT == FRAME_SIZE &&
                   POOL_CHUNK_MAX / RECORD * PROGRESS_CALL <= 1ULL << TOP_SHIFT,
               "one shift gives the top frame, as the count of calls never reaches those bits");
_Static_assert(END_MASK == PROGRESS_CALL - 1 &&
                   ENTRY_PROGRESS == RECORD + PROGRESS_CALL + PROGRESS_DEPTH &&
                   (uint64_t)EXIT_PROGRESS == RECORD - PROGRESS_DEPTH,
               "what an event adds to the progress");
_Static_assert(RECORD_ID_SHIFT == 32 - FDR_ID_BITS && RECORD_EXIT == FDR_EXIT << 1, "a record");
_Static_assert(LEAN_RECORDED == ID_RECORDED && LEAN_VALUES == ID_VALUES &&
                   LEAN_UNTIMED == ID_UNTIMED,
               "an id's flags");
_Static_assert(ARRIVAL_BIT == FRAME_AWAITED && ARRIVAL_MASK == (FRAME_AWAITED | (ID_LIMIT - 1)),
               "the frame of a tail call's target");
_Static_assert(1 << SAMPLED_BIT == FRAME_SAMPLED, "the frame of a sampled call");
