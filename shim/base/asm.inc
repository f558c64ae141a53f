/* Macros for code that has to leave its caller's registers as they are. They do not save
 * floating-point arguments, which no function that we intercept has. */
    .section .note.GNU-stack, "", %progbits

.macro begin name
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

#if defined(__x86_64__)
/* r10 and r11 hold no argument. rax, which a variadic call uses, is saved with the rest. */

.macro landing_pad
    endbr64
.endm

.macro call_function name
    call \name
.endm

.macro save_arguments
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
.endm

.macro jump_to_result
    mov %rax, %r11
    .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11
.endm

#elif defined(__aarch64__)
/* x9 to x17 hold no argument. */

.macro landing_pad
    hint 34 /* bti c, written so that any assembler takes it */
.endm

.macro call_function name
    bl \name
.endm

.macro save_arguments
    stp x29, x30, [sp, -96]!
    .cfi_def_cfa_offset 96
    .cfi_offset x29, -96
    .cfi_offset x30, -88
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    str x8, [sp, 80]
.endm

.macro jump_to_result
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldr x8, [sp, 80]
    ldp x29, x30, [sp], 96
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
.endm

#else
#error "libplace supports x86-64 and aarch64"
#endif
