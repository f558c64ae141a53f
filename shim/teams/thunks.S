/* The thunks that imports.c puts into GOT slots. Each stores the argument registers as a struct
 * import_call, calls imports_dispatch, loads them again and jumps to the target. So a function's
 * return value, however large, never passes through our code. */
#include "plan/base/asm.inc"
#include "shim/teams/imports.h"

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
    .irp register, rax, rax, r10, r9, r8, rcx, rdx, rsi, rdi /* the second is room for `target` */
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %rsp, %rdi
    mov %r11, %rsi
    call imports_dispatch
    mov %rax, %r11
    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, rax, rax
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
    stp x29, x30, [sp, -112]!
    .cfi_def_cfa_offset 112
    .cfi_offset x29, -112
    .cfi_offset x30, -104
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    str x30, [sp, 64] /* the caller, then room for `target` */
    stp x6, x7, [sp, 80]
    str x8, [sp, 96] /* the address for a returned struct */
    add x0, sp, 16
    mov x1, x9
    bl imports_dispatch
    mov x16, x0
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 80]
    ldr x8, [sp, 96]
    ldp x29, x30, [sp], 112
    .cfi_restore x29
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#endif

    .cfi_endproc
    .size import_thunks, . - import_thunks
