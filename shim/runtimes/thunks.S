/* The thunks that imports.c puts into GOT slots. Each stores the argument registers as a struct
 * import_call, calls imports_dispatch, loads them again and jumps to the target. So a function's
 * return value, however large, never passes through our code. */
#include "plan/base/asm.inc"
#include "shim/runtimes/imports.h"

    .text
    .globl import_thunks
    .hidden import_thunks
    .type import_thunks, %function
    .balign IMPORT_THUNK_SIZE
import_thunks:
    .cfi_startproc

#if defined(__x86_64__)
    .rept IMPORT_THUNKS
    .balign IMPORT_THUNK_SIZE
1:  endbr64
    lea 1b(%rip), %r11
    jmp dispatch
    .endr
dispatch:
    mov (%rsp), %r10 /* the caller */
    /* The first keeps rax, and the next two make room for `wrapper` and `target`. */
    .irp register, rax, rax, rax, r10, r9, r8, rcx, rdx, rsi, rdi
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %rsp, %rdi
    mov %r11, %rsi
    sub $136, %rsp
    .cfi_adjust_cfa_offset 136
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\number, 16 * \number(%rsp)
    .endr
    call imports_dispatch
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \number(%rsp), %xmm\number
    .endr
    add $136, %rsp
    .cfi_adjust_cfa_offset -136
    mov %rax, %r11
    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, rax, rax, rax
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r11

#elif defined(__aarch64__)
    .rept IMPORT_THUNKS
    .balign IMPORT_THUNK_SIZE
1:  hint 34 /* bti c */
    adr x9, 1b
    b dispatch
    .endr
dispatch:
    stp x29, x30, [sp, -192]!
    .cfi_def_cfa_offset 192
    .cfi_offset x29, -192
    .cfi_offset x30, -184
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    str x30, [sp, 64] /* the caller, then room for `target` and `wrapper` */
    stp x6, x7, [sp, 176]
    str x8, [sp, 96] /* the address for a returned struct */
    stp d0, d1, [sp, 112]
    stp d2, d3, [sp, 128]
    stp d4, d5, [sp, 144]
    stp d6, d7, [sp, 160]
    add x0, sp, 16
    mov x1, x9
    bl imports_dispatch
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 176]
    ldr x8, [sp, 96]
    ldp d0, d1, [sp, 112]
    ldp d2, d3, [sp, 128]
    ldp d4, d5, [sp, 144]
    ldp d6, d7, [sp, 160]
    ldp x29, x30, [sp], 192
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#endif

    .cfi_endproc
    .size import_thunks, . - import_thunks
