.macro thunk offset
    landing_pad
    lea first_routes + \offset(%rip), %r10
    jmp launch
.endm

/* r10: the entry point's first route. */
    .type launch, %function
    .p2align 4
launch:
    .cfi_startproc
    mov (%rsp), %rax
    mov %r10, %r11
1:  cmp ROUTE_HIGH(%r11), %rax
    jae 2f
    cmp ROUTE_LOW(%r11), %rax
    jb 2f
    mov launch_counter@gottpoff(%rip), %rax
    mov %fs:(%rax), %rax
    test %rax, %rax
    jz 3f
    incq (%rax)
    jmp *ROUTE_TARGET(%r11)
2:  mov ROUTE_NEXT(%r11), %r11
    test %r11, %r11
    jnz 1b
3:  save_arguments
    mov %r10, %rdi
    mov 56(%rsp), %rsi
    call routes_resolve
    jump_to_result
end launch
