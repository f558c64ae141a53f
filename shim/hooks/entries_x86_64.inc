/* r10 and r11 hold no argument. rax, which a variadic call uses, is saved with the rest. */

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

.macro pick picker
    endbr64
    save_arguments
    call \picker
    jump_to_result
.endm

.macro thunk offset
    endbr64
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
    mov local@gottpoff(%rip), %rax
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

begin kernel_call
    endbr64
    mov %rdi, %rax
    mov %rsi, %rdi
    mov %rdx, %rsi
    mov %rcx, %rdx
    mov %r8, %r10
    mov %r9, %r8
    mov 8(%rsp), %r9
    syscall
    ret
end kernel_call
