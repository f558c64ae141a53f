/* system_call(number, a, b, c, d, e, f): a system call that goes round libc. */
#include "plan/base/asm.inc"

    .text
    .hidden system_call
begin system_call
#if defined(__x86_64__)
    landing_pad
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
#else
    landing_pad
    mov x8, x0
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x4
    mov x4, x5
    mov x5, x6
    svc 0
#endif
    ret
end system_call
