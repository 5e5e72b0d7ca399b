/* Copied into another process; see arch.h. arch_prepare_call() fills the registers. */
#include <cet.h>
#include <sys/syscall.h>

    .section .rodata
    .globl arch_trampoline, arch_trampoline_end
    .hidden arch_trampoline, arch_trampoline_end
arch_trampoline:
    call *%rbp
    mov %rax, %rbp
    mov %r12, %rdi
    mov %r13, %rsi
    mov %r14, %rdx
    mov %r15, %rcx
    mov (%rbp), %r12d
    call *%rbx
    mov %r12d, (%rbp)
    mov %rax, %rdi
    mov $SYS_getpid, %eax
    syscall
    mov $SYS_rt_sigreturn, %eax
    syscall
arch_trampoline_end:

    .section .note.GNU-stack, "", @progbits
