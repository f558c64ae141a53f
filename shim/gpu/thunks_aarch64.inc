.macro thunk offset
    landing_pad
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
    adrp x12, :gottprel:launch_counter
    ldr x12, [x12, :gottprel_lo12:launch_counter]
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
