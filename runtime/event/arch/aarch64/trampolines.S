/* A patched sled calls these, having pushed x16 and x30; patcher/arch/aarch64/sled.c shows it. They
 * keep every other register that C may change. */
#include "runtime/event/arch/offsets.h"

#define SLED_ID 8 /* From the return address. */
#define SLED_REST 12
#define SLED_PUSH 16
#define SAVED_BYTES 176
#define SAVED_X16 128
#define SAVED_X18 144
#define SAVED_X29 160

    .arch_extension sve

.macro function name, lands=1
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.if \lands
    hint 34 /* bti c */
.endif
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro registers_from_x2 operation
    \operation x2, x3, [sp, 16]
    \operation x4, x5, [sp, 32]
    \operation x6, x7, [sp, 48]
    \operation x8, x9, [sp, 64]
    \operation x10, x11, [sp, 80]
    \operation x12, x13, [sp, 96]
    \operation x14, x15, [sp, 112]
    \operation x17, x18, [sp, SAVED_X18]
    \operation x29, x30, [sp, SAVED_X29]
.endm

.macro open_frame
    stp x29, x30, [sp, -16]!
    .cfi_adjust_cfa_offset 16
    .cfi_rel_offset x29, 0
    .cfi_rel_offset x30, 8
    mov x29, sp
    .cfi_def_cfa_register x29
.endm

.macro close_frame
    mov sp, x29
    .cfi_def_cfa_register sp
    ldp x29, x30, [sp], 16
    .cfi_adjust_cfa_offset -16
    .cfi_restore x29
    .cfi_restore x30
.endm

/* Jumps if skip_deeper_exits() has ruled this exit out. Changes x0, x1 and x16. */
.macro jump_if_unrecorded label
    mrs x0, tpidr_el0
    adrp x1, :gottprel:self
    ldr x1, [x1, :gottprel_lo12:self]
    add x0, x0, x1
    ldr x0, [x0, SELF_TRACK]
    ldr x1, [x0, TRACK_STACK_TOP]
    ldr x0, [x0, TRACK_UNRECORDED_BELOW]
    add x16, sp, SAVED_BYTES + SLED_PUSH
    sub x16, x16, x1
    cmp x16, x0
    b.hs 8f
    adrp x0, process + PROCESS_DIVERTED
    ldrb w0, [x0, :lo12:process + PROCESS_DIVERTED]
    cbz w0, \label
8:
.endm

#include "runtime/event/arch/aarch64/lean_step.S"

/* The function's unwind table knows nothing of the sled's push, so ours undoes it: the caller's
 * x30 is the pushed one, and the way back to the sled takes the column of x16. */
.macro trampoline name, hook, leaves=0
function \name, lands=0
    .cfi_return_column x16
    .cfi_def_cfa_offset SLED_PUSH
    .cfi_register x16, x30
    .cfi_offset x30, -8
    hint 34 /* bti c; the rules above hold for it too. */
    sub sp, sp, SAVED_BYTES
    .cfi_adjust_cfa_offset SAVED_BYTES
    stp x0, x1, [sp]
.ifc \hook, hook_entry
    lean_step entry
.endif
.ifc \hook, hook_exit
    lean_step exit
.endif
.if \leaves
    jump_if_unrecorded 9f
.endif
    registers_from_x2 stp
    .cfi_rel_offset x16, SAVED_X29 + 8
    mov x2, sp
.ifc \hook, hook_tail
    add x3, x30, SLED_REST
.endif
    ldr w0, [x30, SLED_ID]
    add x1, sp, SAVED_BYTES + SLED_PUSH
    bl \hook
    registers_from_x2 ldp
    .cfi_register x16, x30
9:  ldp x0, x1, [sp]
    add sp, sp, SAVED_BYTES
    .cfi_adjust_cfa_offset -SAVED_BYTES
    ret
end \name
.endm

    .text
trampoline trampoline_entry, hook_entry
trampoline trampoline_exit, hook_exit, leaves=1
trampoline trampoline_tail, hook_tail, leaves=1
trampoline trampoline_entry_with_argument, hook_entry_with_argument

#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
#define PREDICATES 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

/* Calls x9 with x0 to x2. Any system call clears what SVE holds beyond 128 bits. */
function call_keeping_everything
    open_frame
    adrp x10, arch_has_sve
    ldr w10, [x10, :lo12:arch_has_sve]
    cbnz w10, 1f
    sub sp, sp, 32 * 16
.irp n, VECTORS
    str q\n, [sp, \n * 16]
.endr
    blr x9
.irp n, VECTORS
    ldr q\n, [sp, \n * 16]
.endr
    b 2f
1:  addvl sp, sp, -32
    addvl sp, sp, -2
.irp n, PREDICATES
    str p\n, [sp, \n, mul vl]
.endr
.irp n, VECTORS
    str z\n, [sp, \n + 2, mul vl]
.endr
    blr x9
.irp n, PREDICATES
    ldr p\n, [sp, \n, mul vl]
.endr
.irp n, VECTORS
    ldr z\n, [sp, \n + 2, mul vl]
.endr
2:  close_frame
    ret
end call_keeping_everything

    .globl arch_call_for_kernel
    .hidden arch_call_for_kernel
    arch_call_for_kernel = arch_call_keeping_vectors

function arch_call_keeping_vectors
    mov x9, x0
    mov x0, x1
    b call_keeping_everything
end arch_call_keeping_vectors

.macro event name, exported, hook
function \name
    sub sp, sp, SAVED_BYTES
    .cfi_adjust_cfa_offset SAVED_BYTES
    stp x0, x1, [sp]
    registers_from_x2 stp
    .cfi_rel_offset x30, SAVED_X29 + 8
    mrs x9, nzcv
    stp x16, x9, [sp, SAVED_X16]
    adrp x9, \hook
    add x9, x9, :lo12:\hook
    bl call_keeping_everything
    ldp x16, x9, [sp, SAVED_X16]
    msr nzcv, x9
    registers_from_x2 ldp
    .cfi_restore x30
    ldp x0, x1, [sp]
    add sp, sp, SAVED_BYTES
    .cfi_adjust_cfa_offset -SAVED_BYTES
    ret
end \name
    .globl \exported
    .type \exported, %function
    \exported = \name
.endm

event arch_custom_event, __xray_CustomEvent, hook_custom_event
event arch_typed_event, __xray_TypedEvent, hook_typed_event

function arch_call_on_stack
    open_frame
    mov x9, x0
    mov x0, x1
    cbz x2, 1f
    mov sp, x2
1:  blr x9
    close_frame
    ret
end arch_call_on_stack

function arch_system_call
    mov x8, x0
    ldp x4, x5, [x1, 32]
    ldp x2, x3, [x1, 16]
    ldp x0, x1, [x1]
    svc 0
    ret
end arch_system_call

function arch_read_vectors
    stp d0, d1, [x0]
    stp d2, d3, [x0, 16]
    stp d4, d5, [x0, 32]
    stp d6, d7, [x0, 48]
    ret
end arch_read_vectors

function arch_vfork
    open_frame
    bl hook_vfork
    close_frame
    mov x16, x0
    br x16
end arch_vfork

    .section .note.GNU-stack, "", %progbits

#ifdef __ARM_FEATURE_BTI_DEFAULT
    /* Says that every function here starts with a landing pad. */
    .section .note.gnu.property, "a"
    .p2align 3
    .word 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .word 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI */
#endif
