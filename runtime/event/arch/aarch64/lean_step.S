/* The step of step.h, for the usual entry or exit; lean.h says which those are. Any other event
 * goes on after the macro, with only x16 changed. trampolines.S includes this.
 *
 * x4 holds `self`, x0 the track, x1 its segment, x2 the progress, x3 the top frame, x6 the record's
 * offset, and x5 the id, then the record. x7 and x16 are scratch. */

.macro lean_registers operation
    \operation x2, x3, [sp, 16]
    \operation x4, x5, [sp, 32]
    \operation x6, x7, [sp, 48]
.endm

.macro load_process register, load, offset
    adrp x16, process + \offset
    \load \register, [x16, :lo12:process + \offset]
.endm

/* These two get the event's key in x7, and the top frame's in x16. */
.macro match_entry otherwise
    subs x16, x16, x7
    b.eq .Larrival
    sub x16, x16, 1
    ldr x5, [x0, TRACK_NEAR]
    cmp x16, x5
    ldr x5, [x0, TRACK_FULL_PROGRESS]
    ccmp x2, x5, 2, lo
    b.hs \otherwise
    str xzr, [x0, TRACK_UNRECORDED_BELOW]
    ldr x16, [x1, SEGMENT_LAST_TICKS]
    ldr w5, [x30, SLED_ID]
    stp x7, x16, [x3, FRAME_SIZE + FRAME_KEY]
    str x5, [x3, FRAME_SIZE + FRAME_ID]
.endm

.macro match_exit otherwise
    cmp x16, x7
    ldr w5, [x30, SLED_ID]
    ldr w16, [x3, FRAME_ID]
    b.ne \otherwise
    cmp w5, w16
    b.ne .Lmarked
.endm

/* x7 holds the id's flags. Puts the delta into the record. */
.macro read_clock kind, otherwise
    tbnz w7, LEAN_VALUES_BIT, \otherwise
.ifc \kind, entry
    tbz w7, LEAN_RECORDED_BIT, \otherwise
.endif
    ldr x16, [x4, SELF_CPU]
    ldr w16, [x16]
    ldr w7, [x0, TRACK_CPU]
    cmp w16, w7
    mrs x7, cntvct_el0
    ldr x16, [x0, TRACK_DEADLINE]
    ccmp x7, x16, 2, eq
    b.hi \otherwise
.ifc \kind, entry
    str x7, [x3, FRAME_SIZE + FRAME_START]
.else
    ldr x0, [x3, FRAME_START]
    sub x0, x7, x0
    load_process x16, ldr, PROCESS_LEAST_NOTABLE
    cmp x0, x16
    b.hs \otherwise
.endif
    ldr x16, [x1, SEGMENT_LAST_TICKS]
    sub x16, x7, x16
    tst x16, ~0x7fffffff
    b.ne \otherwise
    str x7, [x1, SEGMENT_LAST_TICKS]
    orr x5, x5, x16, lsl 32
    and w7, w7, RUN_SPREAD
    add w7, w7, w6
    add w7, w7, RUN_LEAST
    str w7, [x4, SELF_RUN_END]
.endm

.macro lean_step kind
    load_process w16, ldrb, PROCESS_IS_LEAN
    cbz w16, .Lin_c_\kind
    lean_registers stp
    mrs x4, tpidr_el0
    adrp x16, :gottprel:self
    ldr x16, [x16, :gottprel_lo12:self]
    add x4, x4, x16
    ldr w16, [x4, SELF_LEVEL]
    cbnz w16, .Lrestore_\kind
    mov w16, 1
    str w16, [x4, SELF_LEVEL]
    ldr x0, [x4, SELF_TRACK]
    ldp x2, x1, [x4, SELF_PROGRESS] /* And the segment. */
    ldr x3, [x4, SELF_FRAMES]
    add x3, x3, x2, lsr TOP_SHIFT
    and w6, w2, END_MASK
    ldr w5, [x0, TRACK_LEAN_END]
    cmp w6, w5
    load_process x16, ldr, PROCESS_EPOCH
    ldr w16, [x16]
    ldr w5, [x0, TRACK_EPOCH]
    ccmp w16, w5, 0, lo
    b.ne .Lleave_\kind
    ldr x5, [x0, TRACK_STACK_TOP]
    add x7, sp, SAVED_BYTES + SLED_PUSH
    sub x7, x7, x5
    ldr x16, [x3, FRAME_KEY]
    match_\kind .Lleave_\kind
    load_process x16, ldr, PROCESS_IDS
    ldrh w7, [x16, x5, lsl 1]
    lsl w5, w5, RECORD_ID_SHIFT
.ifc \kind, exit
    orr w5, w5, RECORD_EXIT
.endif
    tbz w7, LEAN_UNTIMED_BIT, .Ltimed_\kind
    ldr w16, [x4, SELF_RUN_END]
    cmp w6, w16
    b.lo .Lcommit_\kind
.Ltimed_\kind:
    read_clock \kind, .Lunclaim_\kind
.Lcommit_\kind:
    str x5, [x1, x6]
.ifc \kind, entry
    ldr x16, =ENTRY_PROGRESS
.else
    ldr x16, =EXIT_PROGRESS
.endif
    add x2, x2, x16
    stlr x2, [x1]
    str x2, [x4, SELF_PROGRESS]
    ldr x16, [x1, SEGMENT_FINAL] /* As in step_commit(). */
    cmp x16, 0
    ccmp x16, x2, 4, ne
    b.ne .Lunclaim_\kind
.ifc \kind, exit
    str wzr, [x3, FRAME_ID]
.endif
.Ldone_\kind:
    str wzr, [x4, SELF_LEVEL]
    lean_registers ldp
    ldp x0, x1, [sp]
    add sp, sp, SAVED_BYTES
    .cfi_adjust_cfa_offset -SAVED_BYTES
    ret
    .cfi_adjust_cfa_offset SAVED_BYTES
.ifc \kind, entry
.Larrival: /* As in frame_take_arrival(). */
    ldr w5, [x30, SLED_ID]
    load_process x16, ldr, PROCESS_IDS
    ldrh w7, [x16, x5, lsl 1]
    tbnz w7, LEAN_VALUES_BIT, .Lleave_entry
    ldr w7, [x3, FRAME_ID]
    eor w7, w7, ARRIVAL_BIT
    eor w5, w5, w7
    ldr w16, =ARRIVAL_MASK
    tst w5, w16
    b.ne .Lleave_entry
    str w7, [x3, FRAME_ID]
    b .Ldone_entry
.else
.Lmarked:
    tbz w16, SAMPLED_BIT, .Lleave_exit
    mrs x7, cntvct_el0
    str x7, [x4, SELF_EARLY_TICKS]
    b .Lleave_exit
.endif
.Lunclaim_\kind:
.ifc \kind, entry
    str wzr, [x3, FRAME_SIZE + FRAME_ID]
.endif
.Lleave_\kind:
    str wzr, [x4, SELF_LEVEL]
.Lrestore_\kind:
    lean_registers ldp
    ldp x0, x1, [sp]
.Lin_c_\kind:
.endm
