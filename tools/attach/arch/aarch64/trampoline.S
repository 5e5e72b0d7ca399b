/* Copied into another process; see arch.h. arch_prepare_call() fills the registers. */
#include <sys/syscall.h>

    .section .rodata
    .p2align 2
    .globl arch_trampoline, arch_trampoline_end
    .hidden arch_trampoline, arch_trampoline_end
arch_trampoline:
    blr x20
    mov x20, x0
    mov x0, x21
    mov x1, x22
    mov x2, x23
    mov x3, x24
    ldr w21, [x20]
    blr x19
    str w21, [x20]
    mov x8, SYS_getpid
    svc 0
    mov x8, SYS_rt_sigreturn
    svc 0
arch_trampoline_end:

    .section .note.GNU-stack, "", %progbits
