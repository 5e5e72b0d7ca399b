/* A patched sled calls these; patcher/arch/x86_64/sled.c shows the sleds. No general register is
 * free under every calling convention, so they keep all that C may change. */
#include "runtime/event/arch/offsets.h"
#include "runtime/event/arch/x86_64/cpu.h"

#include <cet.h>

#define ID_MASK 0xffffff
#define SLED_ID 1 /* From the return address. */
#define SLED_REST 5
#define CONDITIONAL_SLED_REST 3
#define SLOT_ID 8
#define RED_ZONE 128
#define X87_TOP 0x3800
#define SAVED_BYTES 72

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 5
\name:
    .cfi_startproc
    _CET_ENDBR
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro push_each registers:vararg
.irp register, \registers
    push %\register
    .cfi_adjust_cfa_offset 8
.endr
.endm

.macro pop_each registers:vararg
.irp register, \registers
    pop %\register
    .cfi_adjust_cfa_offset -8
.endr
.endm

.macro save_registers
    push_each rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
.endm

.macro restore_registers
    pop_each r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
.endm

.macro open_frame
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
.endm

.macro close_frame
    leave
    .cfi_def_cfa_register rsp
    .cfi_adjust_cfa_offset -8
    .cfi_restore rbp
.endm

#include "runtime/event/arch/x86_64/lean_step.S"

/* The hooks use no vector register, so the stack's alignment does not matter to them. An exit that
 * skip_deeper_exits() has ruled out turns back after three pushes. */
.macro trampoline name, hook, type
function \name
.if \type == TYPE_ENTRY
    jump_unless_lean .Lsave_\name
.endif
.if \type != TYPE_ARGUMENT
    lean_begin
.endif
.if \type == TYPE_EXIT || \type == TYPE_TAIL
    cmp TRACK_UNRECORDED_BELOW(%rdi), %rax
    jb .Lunrecorded_\name
    .cfi_remember_state
.endif
.Lwanted_\name:
.if \type == TYPE_ENTRY
    lean_step entry
.elseif \type == TYPE_EXIT
    jump_unless_lean .Lin_c_exit
    lean_step exit
.elseif \type == TYPE_TAIL
    pop_each rdi, rcx, rax
.endif
.Lsave_\name:
    save_registers
.if \type == TYPE_ARGUMENT
    mov %rdi, %rdx
.endif
    mov SAVED_BYTES(%rsp), %rax
    mov SLED_ID(%rax), %edi
    and $ID_MASK, %edi
    cmpb $0, handlers + HANDLERS_ALONE(%rip)
    jne .Lhandler_\name
.Lhook_\name:
    lea SAVED_BYTES + 16(%rsp), %rsi
    mov %rsp, %rdx
.if \type == TYPE_TAIL
    mov SAVED_BYTES(%rsp), %rcx
    add $SLED_REST, %rcx
.endif
    call \hook
    .cfi_remember_state
    restore_registers
    ret
    .cfi_restore_state
.Lhandler_\name:
    mov $\type, %esi
.if \type == TYPE_ARGUMENT
    mov handlers + HANDLERS_ARGUMENT(%rip), %r11
.else
    mov handlers + HANDLERS_CALL(%rip), %r11
.endif
    test %r11, %r11
    jz .Lhook_\name
.if \type == TYPE_EXIT
    fnstsw %ax
    test $X87_TOP, %eax
    jnz .Lhook_\name
.endif
    jump_if_vectors_are_wide .Lhook_\name
    call_handler
.if \type == TYPE_EXIT || \type == TYPE_TAIL
    .cfi_restore_state
.Lunrecorded_\name:
    cmpb $0, process + PROCESS_DIVERTED(%rip)
    jne .Lwanted_\name
    pop_each rdi, rcx, rax
    ret
.endif
end \name
.endm

/* The end of a trampoline that has only the program's handler to call, in r11. This is the
 * short cut for handlers_call(): XSAVE costs some 50 ns, but mostly the x87 stack is empty and no
 * vector is wider than 128 bits, and then sixteen moves do. */
.macro call_handler
    mov self@gottpoff(%rip), %rax
    cmpb $0, %fs:SELF_MUTED(%rax)
    jne 4f
    mov handlers + HANDLERS_PACKED_IDS(%rip), %rax
    mov (%rax, %rdi, 4), %edi
    test %edi, %edi
    jz 4f
    mov handler_frame@gottpoff(%rip), %rax
    lea SAVED_BYTES + 16(%rsp), %rcx
    cmp %fs:(%rax), %rcx
    jb 4f
    mov %rcx, %fs:(%rax)
    open_frame
    sub $16 * 16 + 16, %rsp
    and $-16, %rsp
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps %xmm\n, \n * 16(%rsp)
.endr
    mov arch_errno_offset(%rip), %rax
    mov %fs:(%rax), %eax
    mov %eax, 16 * 16(%rsp)
    call *%r11
    mov handler_frame@gottpoff(%rip), %rax
    movq $0, %fs:(%rax)
    mov arch_errno_offset(%rip), %rax
    mov 16 * 16(%rsp), %ecx
    mov %ecx, %fs:(%rax)
    cmpl $VECTORS_SSE, arch_vectors(%rip)
    je 3f
    vzeroupper
3:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps \n * 16(%rsp), %xmm\n
.endr
    close_frame
4:  restore_registers
    ret
.endm

/* zmm16 and k1 hold nothing at a function's edge. */
.macro jump_if_vectors_are_wide label
    cmpl $VECTORS_AVX, arch_vectors(%rip)
    ja 8f
    jb 9f
    vmovups %ymm0, -32(%rsp)
.irp n, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vorps %ymm\n, %ymm0, %ymm0
.endr
    vextractf128 $1, %ymm0, %xmm0
    vptest %xmm0, %xmm0
    vmovups -32(%rsp), %ymm0
    jnz \label
    vzeroupper
    jmp 9f
8:  vporq %zmm0, %zmm1, %zmm16
    vpternlogq $0xfe, %zmm2, %zmm3, %zmm16
    vpternlogq $0xfe, %zmm4, %zmm5, %zmm16
    vpternlogq $0xfe, %zmm6, %zmm7, %zmm16
    vpternlogq $0xfe, %zmm8, %zmm9, %zmm16
    vpternlogq $0xfe, %zmm10, %zmm11, %zmm16
    vpternlogq $0xfe, %zmm12, %zmm13, %zmm16
    vpternlogq $0xfe, %zmm14, %zmm15, %zmm16
    vptestmq %zmm16, %zmm16, %k1
    kmovw %k1, %eax
    test $0xfc, %al
    jnz \label
9:
.endm

    .text
trampoline trampoline_entry, hook_entry, TYPE_ENTRY
trampoline trampoline_exit, hook_exit, TYPE_EXIT
trampoline trampoline_tail, hook_tail, TYPE_TAIL
trampoline trampoline_entry_with_argument, hook_entry_with_argument, TYPE_ARGUMENT

/* For sleds whose id is in a slot of their own. One before a conditional jump still needs the flags;
 * one that has `stepped` over a red zone leaves the way back to us. */
.macro slot_trampoline name, hook, flags, stepped
function \name
    .cfi_adjust_cfa_offset \stepped
    .cfi_offset rip, -8 - \stepped
.if \flags
    pushfq
    .cfi_adjust_cfa_offset 8
.endif
    save_registers
    mov %rsp, %rdx
    mov SAVED_BYTES + 8 * \flags(%rsp), %rax
    movslq -4(%rax), %rdi
    mov SLOT_ID(%rax, %rdi), %edi
.ifc \hook, hook_tail
    lea CONDITIONAL_SLED_REST * \flags(%rax), %rcx
.endif
    lea SAVED_BYTES + 8 * \flags + \stepped + 16(%rsp), %rsi
    call \hook
    restore_registers
.if \flags
    popfq
    .cfi_adjust_cfa_offset -8
.endif
    ret $\stepped
end \name
.endm

slot_trampoline trampoline_conditional, hook_tail, 1, 0
slot_trampoline trampoline_stepped_entry, hook_entry, 0, RED_ZONE
slot_trampoline trampoline_stepped_tail, hook_tail, 0, RED_ZONE
slot_trampoline trampoline_stepped_argument, hook_entry_with_argument, 0, RED_ZONE

/* Calls r11 with rdi, rsi and rdx, keeping all vector and x87 state. */
function call_keeping_everything
    open_frame
    sub arch_state_size(%rip), %rsp
    and $-64, %rsp
    mov %rdx, %rcx
    cmpl $VECTORS_SSE, arch_vectors(%rip)
    je 1f
    xor %edx, %edx
.irp at, 0, 8, 16, 24, 32, 40, 48, 56
    mov %rdx, XSAVE_HEADER + \at(%rsp)
.endr
    mov $SAVED_COMPONENTS, %eax
    xsave64 (%rsp)
    vzeroupper
    emms
    mov %rcx, %rdx
    call *%r11
    xor %edx, %edx
    mov $SAVED_COMPONENTS, %eax
    xrstor64 (%rsp)
    jmp 2f
1:  fxsave64 (%rsp)
    emms
    call *%r11
    fxrstor64 (%rsp)
2:  close_frame
    ret
end call_keeping_everything

function arch_call_keeping_vectors
    mov %rdi, %r11
    mov %rsi, %rdi
    jmp call_keeping_everything
end arch_call_keeping_vectors

.macro event name, exported, hook
function \name
    pushfq
    .cfi_adjust_cfa_offset 8
    save_registers
    lea \hook(%rip), %r11
    call call_keeping_everything
    restore_registers
    popfq
    .cfi_adjust_cfa_offset -8
    ret
end \name
    .globl \exported
    .type \exported, @function
    \exported = \name
.endm

event arch_custom_event, __xray_CustomEvent, hook_custom_event
event arch_typed_event, __xray_TypedEvent, hook_typed_event

/* A system call changes no vector register here. A cancellation may unwind from within, and needs
 * the stack aligned. */
function arch_call_for_kernel
    open_frame
    and $-16, %rsp
    mov %rdi, %r11
    mov %rsi, %rdi
    call *%r11
    close_frame
    ret
end arch_call_for_kernel

function arch_call_on_stack
    open_frame
    mov %rdi, %r11
    mov %rsi, %rdi
    test %rdx, %rdx
    cmovnz %rdx, %rsp
    call call_keeping_everything
    close_frame
    ret
end arch_call_on_stack

function arch_system_call
    mov %rdi, %rax
    mov (%rsi), %rdi
    mov 16(%rsi), %rdx
    mov 24(%rsi), %r10
    mov 32(%rsi), %r8
    mov 40(%rsi), %r9
    mov 8(%rsi), %rsi
    syscall
    ret
end arch_system_call

function arch_read_vectors
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq %xmm\n, \n * 8(%rdi)
.endr
    ret
end arch_read_vectors

function arch_vfork
    open_frame
    call hook_vfork
    close_frame
    jmp *%rax
end arch_vfork

    .section .note.GNU-stack, "", @progbits
