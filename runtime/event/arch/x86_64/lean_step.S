/* The step of step.h, for the usual entry or exit; lean.h says which those are. Any other event
 * goes on after lean_step, with nothing changed. trampolines.S includes this.
 *
 * rcx holds the place of `self`, rdi the track, r8 its segment, rsi the progress, r9 the top frame,
 * and rax the event's key, then its id, then its record. */

#define LEAN_SAVED 48

/* The first three are saved by lean_begin. */
.macro restore_lean_registers
    pop_each r9, r8, rsi, rdi, rcx, rax
.endm

.macro load_id
    mov LEAN_SAVED(%rsp), %rax
    mov SLED_ID(%rax), %eax
.endm

.macro load_end register
    mov %esi, %\register
    and $END_MASK, %\register
.endm

/* Turns a key into its distance below the top frame, less 1; and that into the key again. */
.macro flip_key
    not %rax
    add FRAME_KEY(%r9), %rax
.endm

/* It stores nothing before it knows the stack: the track's fiber may run on another thread. */
.macro match_entry otherwise
    cmp TRACK_FULL_PROGRESS(%rdi), %rsi
    jae \otherwise
    flip_key
    cmp TRACK_NEAR(%rdi), %rax
    jae .Lnot_near
    flip_key
    mov %rax, FRAME_SIZE + FRAME_KEY(%r9)
    movq $0, TRACK_UNRECORDED_BELOW(%rdi)
    mov SEGMENT_LAST_TICKS(%r8), %rax
    mov %rax, FRAME_SIZE + FRAME_START(%r9)
    load_id
    mov %rax, FRAME_SIZE + FRAME_ID(%r9)
.endm

.macro match_exit otherwise
    cmp FRAME_KEY(%r9), %rax
    jne \otherwise
    load_id
    and $ID_MASK, %eax
    cmp FRAME_ID(%r9), %eax
    jne .Lmarked
.endm

/* Makes the record without its delta. */
.macro make_record kind
    shl $RECORD_ID_SHIFT, %eax
.ifc \kind, exit
    or $RECORD_EXIT, %eax
.endif
.endm

/* rdi is the record's offset. */
.macro commit kind, frozen, done
    mov %rax, (%r8, %rdi)
.ifc \kind, entry
    movabs $ENTRY_PROGRESS, %rax
.else
    movabs $EXIT_PROGRESS, %rax
.endif
    add %rax, %rsi
    mov %rsi, SEGMENT_PROGRESS(%r8)
    mov %rsi, %fs:SELF_PROGRESS(%rcx)
    cmpq $0, SEGMENT_FINAL(%r8)
    jne \frozen
\done:
.ifc \kind, exit
    movl $0, FRAME_ID(%r9)
.endif
    movl $0, %fs:SELF_LEVEL(%rcx)
    .cfi_remember_state
    restore_lean_registers
    ret
    .cfi_restore_state
.endm

/* rdi holds process.ids. It needs rdx, and takes the track anew. */
.macro timed_record kind, otherwise
    movzbl (%rdi, %rax, 2), %edi
.ifc \kind, entry
    and $LEAN_RECORDED | LEAN_VALUES, %edi
    cmp $LEAN_RECORDED, %edi
.else
    test $LEAN_VALUES, %edi
.endif
    jne \otherwise
    push_each rdx
    rdtsc
    shl $32, %rdx
    or %rax, %rdx
    mov %fs:SELF_TRACK(%rcx), %rdi
    mov %fs:SELF_CPU(%rcx), %rax
    mov (%rax), %eax
    cmp TRACK_CPU(%rdi), %eax
    jne 1f
    cmp TRACK_DEADLINE(%rdi), %rdx
    ja 1f
.ifc \kind, entry
    mov %rdx, FRAME_SIZE + FRAME_START(%r9)
.else
    mov %rdx, %rax
    sub FRAME_START(%r9), %rax
    cmp process + PROCESS_LEAST_NOTABLE(%rip), %rax
    jae 1f
.endif
    mov %rdx, %rdi
    sub SEGMENT_LAST_TICKS(%r8), %rdi
    cmp $0x7fffffff, %rdi
    jbe 2f
    .cfi_remember_state
1:  pop_each rdx
    jmp \otherwise
    .cfi_restore_state
2:  mov %rdx, SEGMENT_LAST_TICKS(%r8)
    mov LEAN_SAVED + 8(%rsp), %rax
    mov SLED_ID(%rax), %eax
    and $ID_MASK, %eax
    make_record \kind
    shl $32, %rdi
    or %rdi, %rax
    load_end edi
    and $RUN_SPREAD, %edx
    lea RUN_LEAST(%rdi, %rdx), %edx
    mov %edx, %fs:SELF_RUN_END(%rcx)
    pop_each rdx
.endm

/* Saves three registers, and finds the track and the key. */
.macro lean_begin
    push_each rax, rcx, rdi
    mov self@gottpoff(%rip), %rcx
    mov %fs:SELF_TRACK(%rcx), %rdi
    lea 24 + 16(%rsp), %rax
    sub TRACK_STACK_TOP(%rdi), %rax
.endm

/* Comes after lean_begin, and undoes it. */
.macro lean_step kind
    cmpb $0, process + PROCESS_IS_LEAN(%rip)
    je .Lin_c_\kind
    push_each rsi, r8, r9
    cmpl $0, %fs:SELF_LEVEL(%rcx)
    jne .Lrestore_\kind
    movl $1, %fs:SELF_LEVEL(%rcx)
    mov %fs:SELF_PROGRESS(%rcx), %rsi
    mov process + PROCESS_EPOCH(%rip), %r9
    mov %esi, %r8d
    and $END_MASK, %r8d
    cmp TRACK_LEAN_END(%rdi), %r8d
    jae .Lleave_\kind
    mov (%r9), %r9d
    cmp TRACK_EPOCH(%rdi), %r9d
    jne .Lleave_\kind
    mov %fs:SELF_SEGMENT(%rcx), %r8
    mov %rsi, %r9
    shr $TOP_SHIFT, %r9
    add %fs:SELF_FRAMES(%rcx), %r9
    match_\kind .Lleave_\kind
    mov process + PROCESS_IDS(%rip), %rdi
    testb $LEAN_UNTIMED, (%rdi, %rax, 2)
    jz .Ltimed_\kind
    load_end edi
    cmp %fs:SELF_RUN_END(%rcx), %edi
    jae .Lrun_over_\kind
    make_record \kind
    commit \kind, .Lfrozen_\kind, .Ldone_\kind
.Lrun_over_\kind:
    mov process + PROCESS_IDS(%rip), %rdi
.Ltimed_\kind:
    timed_record \kind, .Lunclaim_\kind
    commit \kind, .Lfrozen_\kind, .Ltimed_done_\kind
.ifc \kind, entry
.Lnot_near: /* As in frame_take_arrival(). */
    inc %rax
    jnz .Lleave_entry
    load_id
    and $ID_MASK, %eax
    mov process + PROCESS_IDS(%rip), %rdi
    testb $LEAN_VALUES, (%rdi, %rax, 2)
    jnz .Lleave_entry
    xor FRAME_ID(%r9), %eax
    and $ARRIVAL_MASK, %eax
    cmp $ARRIVAL_BIT, %eax
    jne .Lleave_entry
    xor %eax, FRAME_ID(%r9)
    jmp .Ldone_entry
.else
.Lmarked:
    testl $1 << SAMPLED_BIT, FRAME_ID(%r9)
    jz .Lleave_exit
    mov %rdx, %rsi
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    mov %rax, %fs:SELF_EARLY_TICKS(%rcx)
    mov %rsi, %rdx
    jmp .Lleave_exit
.endif
.Lfrozen_\kind: /* As in step_commit(). */
    cmp SEGMENT_FINAL(%r8), %rsi
    je .Ldone_\kind
.Lunclaim_\kind:
.ifc \kind, entry
    movl $0, FRAME_SIZE + FRAME_ID(%r9)
.endif
.Lleave_\kind:
    movl $0, %fs:SELF_LEVEL(%rcx)
.Lrestore_\kind:
    pop_each r9, r8, rsi
.Lin_c_\kind:
    pop_each rdi, rcx, rax
.endm
