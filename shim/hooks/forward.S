/* dlsym and syscall. Each asks a function in C where to go, and jumps there with the caller's
 * registers and stack as they were. dlsym must see its true caller, or RTLD_NEXT would be wrong. */
#include "plan/base/asm.inc"

.macro forward name, chooser
begin \name
    landing_pad
    save_arguments
    call_function \chooser
    jump_to_result
end \name
.endm

    .text
    forward dlsym, dlsym_choose_target
    forward syscall, syscall_choose_target
