/* The step of step.h, for the usual entry or exit; lean.h says which those are. Any other event
 * goes on after lean_step, with nothing changed. trampolines.S includes this.
 *
 * rcx holds the place of `self`, rdi the track, r8 its segment, rsi the progress, r9 the top frame,
 * rdx the id and then the record, and rax the event's key and then the record's offset. */

#define LEAN_SAVED 56

.macro load_end register
    mov %esi, %\register
    and $END_MASK, %\register
.endm

/* It stores nothing before it knows the stack: the track's fiber may run on another thread. */
.macro match_entry otherwise
    cmp TRACK_FULL_PROGRESS(%rdi), %rsi
    jae \otherwise
    mov %rax, %r8
    sub FRAME_KEY(%r9), %r8
    add TRACK_NEAR(%rdi), %r8
    jnc .Lnot_near
    mov %fs:SELF_SEGMENT(%rcx), %r8
    mov %rax, FRAME_SIZE + FRAME_KEY(%r9)
    mov %rdx, FRAME_SIZE + FRAME_ID(%r9)
    movq $0, TRACK_UNRECORDED_BELOW(%rdi)
.endm

.macro match_exit otherwise
    cmp FRAME_KEY(%r9), %rax
    jne \otherwise
    cmp FRAME_ID(%r9), %edx
    jne .Lmarked
    mov %fs:SELF_SEGMENT(%rcx), %r8
.endm

/* Makes the record without its delta. */
.macro make_record kind, register
    shl $RECORD_ID_SHIFT, %\register
.ifc \kind, exit
    or $RECORD_EXIT, %\register
.endif
.endm

.macro commit kind, done
    mov %rdx, (%r8, %rax)
    add .Lprogress_of_\kind(%rip), %rsi
    mov %rsi, SEGMENT_PROGRESS(%r8)
    mov %rsi, %fs:SELF_PROGRESS(%rcx)
    cmpq $0, SEGMENT_FINAL(%r8)
    jne .Lfrozen_\kind
\done:
.ifc \kind, exit
    movl $0, FRAME_ID(%r9)
.endif
    movl $0, %fs:SELF_LEVEL(%rcx)
    .cfi_remember_state
    pop_each r9, r8, rsi, rdx, rdi, rcx, rax
    ret
    .cfi_restore_state
.endm

.macro untimed_record kind, otherwise
    load_end eax
    cmp %fs:SELF_RUN_END(%rcx), %eax
    jae \otherwise
.ifc \kind, entry
    mov SEGMENT_LAST_TICKS(%r8), %rdi
    mov %rdi, FRAME_SIZE + FRAME_START(%r9)
.endif
    make_record \kind, edx
.endm

/* eax holds the id's flags. */
.macro check_flags kind, otherwise
.ifc \kind, entry
    and $LEAN_RECORDED | LEAN_VALUES, %eax
    cmp $LEAN_RECORDED, %eax
.else
    test $LEAN_VALUES, %al
.endif
    jne \otherwise
.endm

.macro timed_record kind, otherwise
    mov %fs:SELF_CPU(%rcx), %rax
    mov (%rax), %eax
    cmp TRACK_CPU(%rdi), %eax
    jne \otherwise
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    cmp TRACK_DEADLINE(%rdi), %rax
    ja \otherwise
.ifc \kind, entry
    mov %rax, FRAME_SIZE + FRAME_START(%r9)
    mov FRAME_SIZE + FRAME_ID(%r9), %edi
.else
    mov %rax, %rdx
    sub FRAME_START(%r9), %rdx
    cmp process + PROCESS_LEAST_NOTABLE(%rip), %rdx
    jae \otherwise
    mov FRAME_ID(%r9), %edi
.endif
    mov %rax, %rdx
    sub SEGMENT_LAST_TICKS(%r8), %rdx
    cmp $0x7fffffff, %rdx
    ja \otherwise
    mov %rax, SEGMENT_LAST_TICKS(%r8)
    make_record \kind, edi
    shl $32, %rdx
    or %rdi, %rdx
    mov %eax, %edi
    and $RUN_SPREAD, %edi
    load_end eax
    lea RUN_LEAST(%rax, %rdi), %edi
    mov %edi, %fs:SELF_RUN_END(%rcx)
.endm

.macro jump_unless_lean label
    cmpb $0, process + PROCESS_IS_LEAN(%rip)
    je \label
.endm

/* Saves three registers, and finds the track and the key. */
.macro lean_begin
    push_each rax, rcx, rdi
    mov self@gottpoff(%rip), %rcx
    mov %fs:SELF_TRACK(%rcx), %rdi
    lea 24 + 16(%rsp), %rax
    sub TRACK_STACK_TOP(%rdi), %rax
.endm

/* Comes after lean_begin, and undoes it. The id is loaded first, as that often misses the cache. */
.macro lean_step kind
    push_each rdx, rsi, r8, r9
    mov LEAN_SAVED(%rsp), %rdx
    mov SLED_ID(%rdx), %edx
.ifc \kind, exit
    and $ID_MASK, %edx
.endif
    cmpl $0, %fs:SELF_LEVEL(%rcx)
    jne .Lrestore_\kind
    movl $1, %fs:SELF_LEVEL(%rcx)
    mov %fs:SELF_PROGRESS(%rcx), %rsi
    mov process + PROCESS_EPOCH(%rip), %r9
    load_end r8d
    cmp TRACK_LEAN_END(%rdi), %r8d
    jae .Lleave_\kind
    mov (%r9), %r9d
    cmp TRACK_EPOCH(%rdi), %r9d
    jne .Lleave_\kind
    mov %rsi, %r9
    shr $TOP_SHIFT, %r9
    add %fs:SELF_FRAMES(%rcx), %r9
    match_\kind .Lleave_\kind
    mov process + PROCESS_IDS(%rip), %rax
    movzbl (%rax, %rdx, 2), %eax
    test $LEAN_UNTIMED, %al
    jz .Lchecked_\kind
    untimed_record \kind, .Ltimed_\kind
    commit \kind, .Ldone_\kind
.Lchecked_\kind:
    check_flags \kind, .Lunclaim_\kind
.Ltimed_\kind:
    timed_record \kind, .Lunclaim_\kind
    commit \kind, .Ltimed_done_\kind
.ifc \kind, entry
.Lnot_near: /* As in frame_take_arrival(). */
    cmp FRAME_KEY(%r9), %rax
    jne .Lleave_entry
    mov process + PROCESS_IDS(%rip), %rax
    testb $LEAN_VALUES, (%rax, %rdx, 2)
    jnz .Lleave_entry
    xor FRAME_ID(%r9), %edx
    and $ARRIVAL_MASK, %edx
    cmp $ARRIVAL_BIT, %edx
    jne .Lleave_entry
    xor %edx, FRAME_ID(%r9)
    jmp .Ldone_entry
.else
.Lmarked:
    testl $1 << SAMPLED_BIT, FRAME_ID(%r9)
    jz .Lleave_exit
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
    mov %rax, %fs:SELF_EARLY_TICKS(%rcx)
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
    pop_each r9, r8, rsi, rdx
.Lin_c_\kind:
    pop_each rdi, rcx, rax
.endm

    .section .rodata
    .p2align 3
.Lprogress_of_entry:
    .quad ENTRY_PROGRESS
.Lprogress_of_exit:
    .quad EXIT_PROGRESS
