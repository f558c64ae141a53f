/* Every assembly file includes this. It has the notes that such a file needs, and macros for code
 * that has to leave its caller's registers as they are. The macros do not save floating-point
 * arguments, so they suit only functions that have none. */
    .section .note.GNU-stack, "", %progbits

/* The loader turns control-flow protection off for a process if one of its libraries lacks this
 * note, and the linker gives a library the note only if all of its parts have it. Our code earns
 * it: every target of an indirect jump has a landing pad, and no return address is changed. */
    .section .note.gnu.property, "a", %note
    .p2align 3
    .long 4, 16, 5 /* the sizes of the name and of the property, and NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
#if defined(__x86_64__)
    .long 0xc0000002, 4, 3, 0 /* GNU_PROPERTY_X86_FEATURE_1_AND: IBT and shadow stacks */
#else
    .long 0xc0000000, 4, 7, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI, PAC and GCS */
#endif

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
