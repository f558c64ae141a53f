#include "shim/core/stack.h"

#include "plan/base/text.h"
#include "shim/base/objects.h"

#include <string.h>
#include <unwind.h>

/* Sites in Rust and in OpenMP runtimes differ only at the third frame. A deeper look would split
 * one site by who called it; only an unoptimised std::async needs it. */
enum { USUAL_DEPTH = 5, DEPTH_LIMIT = 14, OWN_FRAME_LIMIT = 8 };

struct stack {
    uintptr_t caller;
    uintptr_t code; /* the start routine, or what std::thread will run */
    uintptr_t frames[DEPTH_LIMIT];
    int depth, wanted, skipped;
    bool code_is_enough; /* to tell the site, so the frames only name its creator */
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument) {
    struct stack *stack = argument;
    uintptr_t address = _Unwind_GetIP(context);
    if (!stack->depth && address != stack->caller)
        return ++stack->skipped < OWN_FRAME_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
    /* A wrapper of ours around a runtime's function must not change the name of a site. */
    if (address && !(stack->depth && objects_is_ours((void *)(address - 1))))
        stack->frames[stack->depth++] = address;
    return stack->depth < stack->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* libstdc++ starts every std::thread, jthread and async at one routine, with a std::thread::_State.
 * By the Itanium ABI the vtable has the type's information before it, then two destructors, then
 * _M_run. */
static void look_into_state(struct stack *stack, void *state) {
    const uintptr_t *vtable = *(const uintptr_t **)state;
    const char *const *type = (const char *const *)vtable[-1];
    const char *name = type ? type[1] : "";
    stack->code = vtable[2];
    /* A lambda's type is one place in the source, however many stacks inlining makes of it. A
     * function pointer or a std::function in the type could be anything. */
    bool lambda = strstr(name, "Ul") || strstr(name, "$_");
    stack->code_is_enough = lambda && !strstr(name, "PF") && !strstr(name, "St8function");
    if (!stack->code_is_enough && strstr(name, "Async"))
        stack->wanted = DEPTH_LIMIT;
}

static bool is_libstdcxx(const char *path) {
    return text_glob("libstdc++[.-]*", text_basename(path));
}

static struct code_address code_address_of(uintptr_t address) {
    struct object object;
    /* Code that was generated at run time has no address that lasts. */
    return objects_find(&object, address)
               ? (struct code_address){object.path, address - object.base}
               : (struct code_address){"?", 0};
}

static uint64_t add_address(uint64_t hash, struct code_address address) {
    const char *file = text_basename(address.path);
    return text_hash(text_hash(hash, file, strlen(file)), &address.offset, sizeof address.offset);
}

static struct stack_identity identify(const struct stack *stack) {
    struct stack_identity identity = {.code = code_address_of(stack->code)};
    identity.key = add_address(TEXT_HASH_START, identity.code);
    for (int i = 0; i < stack->depth; i++) {
        /* A return address may lie just past its function's end. */
        struct code_address frame = code_address_of(stack->frames[i] - 1);
        if (!stack->code_is_enough)
            identity.key = add_address(identity.key, frame);
        if (!identity.creator.path || is_libstdcxx(identity.creator.path))
            identity.creator = frame;
    }
    return identity;
}

struct stack_identity stack_identify(const struct call *call) {
    struct stack stack = {(uintptr_t)call->caller, (uintptr_t)call->start, .wanted = USUAL_DEPTH};
    /* An old glibc finds an address by looking at other objects too. */
    objects_begin_reading();
    if (call->argument && is_libstdcxx(code_address_of(stack.code).path))
        look_into_state(&stack, call->argument);
    _Unwind_Backtrace(take_frame, &stack);
    if (!stack.depth)
        stack.frames[stack.depth++] = stack.caller;
    struct stack_identity identity = identify(&stack);
    objects_end_reading();
    return identity;
}
