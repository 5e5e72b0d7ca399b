/* x86-64 functions that no compiler would write, with no padding unless they ask for it. */
#include <stdio.h>

#define FUNCTION(name, body)                                                                       \
    long name(long);                                                                               \
    __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc;" body \
            "; .cfi_endproc; .size " #name ", . - " #name)

#define PUSH(name) "push %" #name "; .cfi_adjust_cfa_offset 8;"
#define POP(name) "pop %" #name "; .cfi_adjust_cfa_offset -8;"
#define NO_PADDING_NEARBY ".rept 40; add $1, %rax; .endr;"

/* These can be patched. */

FUNCTION(plus_one, "lea 1(%rdi), %rax; ret");

/* Each turn passes the first instruction, and needs what the last left below the stack pointer. */
FUNCTION(loops_at_entry, "btr $62, %rdi; jc 1f; movq $0, -8(%rsp);"
                         "1: addq $3, -8(%rsp); dec %rdi; jz 2f; bts $62, %rdi; jmp loops_at_entry;"
                         "2: mov -8(%rsp), %rax; ret");

FUNCTION(return_is_a_target, "mov %rdi, %rax; test %rdi, %rdi; jz 1f; add $100, %rax; 1: ret");

FUNCTION(conditional_tail, "cmp $1, %rdi; jae plus_one; mov $7, %eax; ret");

FUNCTION(runs_on, "add $1000, %rdi");
FUNCTION(is_run_into, "lea (%rdi, %rdi), %rax; add $1, %rax; ret");

FUNCTION(before_the_crowd, "mov %rdi, %rax;" NO_PADDING_NEARBY "ret");
FUNCTION(in_a_crowd, PUSH(rbx) "mov %rdi, %rbx; call plus_one;"
                               "add %rbx, %rax; add %rbx, %rax; add %rbx, %rax; add %rbx, %rax;"
                               "add %rbx, %rax; add %rbx, %rax; add %rbx, %rax; mov %rax, %rdi;"
                               "call plus_one;" POP(rbx) "ret");
FUNCTION(after_the_crowd, "mov %rdi, %rax;" NO_PADDING_NEARBY "ret");

FUNCTION(skips_a_lock, "mov %rdi, -8(%rsp); test %rdi, %rdi; jz 1f; lock; 1: incq -8(%rsp);"
                       "mov -8(%rsp), %rax; add $1, %rax; ret");

FUNCTION(takes_a_carry, PUSH(rbx) "mov %rdi, %rbx; call gives_a_carry; adc $0, %rbx;"
                                  "mov %rbx, %rax; add $0, %rax;" POP(rbx) "ret");

FUNCTION(shares_its_end, "add $500, %rdi; shared_end: lea 9(%rdi), %rax; add $0, %rax; ret");

FUNCTION(calls_at_once,
         PUSH(rbx) "call plus_one; mov %rax, %rbx; lea 400(%rbx), %rax;" POP(rbx) "ret");
FUNCTION(calls_by_the_got, PUSH(rax) "call *labs@GOTPCREL(%rip); add $400, %rax;" POP(rcx) "ret");

/* These must be left out. */

FUNCTION(calls_a_register, PUSH(rax) "call *%rdi; add $400, %rax;" POP(rcx) "ret");

FUNCTION(gives_a_carry, "mov $0, %eax; cmp $1, %rdi; ret");

FUNCTION(holds_data,
         "movzbl 1f(%rip), %eax; add %rdi, %rax; ret; 1: .byte 0xc3, 0x90, 0x90, 0x90, 0x90, 0xc3");

FUNCTION(computes_a_label, "lea 1f(%rip), %rax; lea (%rax, %rdi, 2), %rcx; xor %eax, %eax;"
                           "jmp *%rcx; 1: inc %eax; inc %eax; inc %eax; inc %eax; ret");

FUNCTION(jumps_into_another, "add $50, %rdi; jmp shared_end");

FUNCTION(returns_elsewhere, "lea plus_one(%rip), %rax;" PUSH(rax) "ret");

#define TRY(name)                                   \
    for (long i = 0; i < 3; i++)                    \
        printf("%s %ld\n", #name, name(i + least)); \
    least = 0

int main(void)
{
    long least = 1;
    TRY(loops_at_entry);
    TRY(return_is_a_target);
    TRY(conditional_tail);
    TRY(runs_on);
    TRY(in_a_crowd);
    TRY(skips_a_lock);
    TRY(takes_a_carry);
    TRY(shares_its_end);
    TRY(calls_at_once);
    TRY(calls_by_the_got);
    TRY(holds_data);
    TRY(computes_a_label);
    TRY(jumps_into_another);
    TRY(returns_elsewhere);
    return 0;
}
