/* x9 to x17 hold no argument. "hint 34" is "bti c", written so that any assembler takes it. */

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

.macro pick picker
    hint 34
    save_arguments
    bl \picker
    jump_to_result
.endm

.macro thunk offset
    hint 34
    adrp x9, first_routes + \offset
    add x9, x9, :lo12:first_routes + \offset
    b launch
.endm

/* x9: the entry point's first route. */
    .type launch, %function
    .p2align 4
launch:
    .cfi_startproc
    mov x10, x9
1:  ldar x11, [x10] /* ROUTE_HIGH, which is written last */
    ldp x12, x16, [x10, ROUTE_LOW] /* and ROUTE_TARGET */
    cmp x30, x11
    ccmp x30, x12, 0, lo
    b.lo 2f
    mrs x11, tpidr_el0
    adrp x12, :gottprel:local
    ldr x12, [x12, :gottprel_lo12:local]
    ldr x11, [x11, x12]
    cbz x11, 3f
    ldr x12, [x11]
    add x12, x12, 1
    str x12, [x11]
    br x16
2:  ldr x10, [x10, ROUTE_NEXT]
    cbnz x10, 1b
3:  save_arguments
    mov x0, x9
    mov x1, x30
    bl routes_resolve
    jump_to_result
end launch

begin kernel_call
    hint 34
    mov x8, x0
    mov x0, x1
    mov x1, x2
    mov x2, x3
    mov x3, x4
    mov x4, x5
    mov x5, x6
    svc 0
    ret
end kernel_call
