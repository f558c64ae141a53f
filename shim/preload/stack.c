#include "shim/preload/stack.h"

#include "plan/base/text.h"
#include "shim/base/objects.h"
#include "shim/base/real.h"

#include <string.h>
#include <unwind.h>

/* Rust's and libgomp's sites differ at the third frame. A deeper look would split one site by who
 * called it; only an unoptimised std::async needs it. */
enum { USUAL_DEPTH = 5, OWN_FRAME_LIMIT = 8, SLOT_SEARCH_LIMIT = 64 };

/* libstdc++ starts every std::thread, jthread and async at this one routine. */
static void *(*_Atomic std_routine)(void *);

struct unwinding {
    struct stack *stack;
    uintptr_t caller;
    const uintptr_t *callee_top;
    int wanted, skipped;
};

/* A return address is kept in the callee's frame: at its very end on x86-64, and near its start on
 * aarch64, where it may also be signed and so not be found. */
BARE static const uintptr_t *find_slot(const uintptr_t *low, const uintptr_t *high,
                                       uintptr_t address) {
    for (int left = SLOT_SEARCH_LIMIT; left > 0 && high > low; left--)
        if (*--high == address)
            return high;
    return NULL;
}

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument) {
    struct unwinding *unwinding = argument;
    struct stack *stack = unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    const uintptr_t *callee_top = unwinding->callee_top;
    unwinding->callee_top = (const uintptr_t *)_Unwind_GetCFA(context);
    if (!stack->depth && address != unwinding->caller)
        return ++unwinding->skipped < OWN_FRAME_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
    if (address) {
        stack->slots[stack->depth] =
            callee_top ? find_slot(callee_top, unwinding->callee_top, address) : NULL;
        stack->frames[stack->depth++] = address;
    }
    return stack->depth < unwinding->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool is_std_thread(const struct call *call) {
    return call->start == std_routine && call->argument;
}

/* Its argument is a std::thread::_State. By the Itanium ABI the vtable has the type's information
 * before it, then two destructors, then _M_run. */
static uintptr_t code_of(const struct call *call) {
    return is_std_thread(call) ? (*(const uintptr_t **)call->argument)[2] : (uintptr_t)call->start;
}

static void look_into_state(struct unwinding *unwinding, void *state) {
    const uintptr_t *vtable = *(const uintptr_t **)state;
    const char *const *type = (const char *const *)vtable[-1];
    const char *name = type ? type[1] : "";
    /* A lambda's type is one place in the source, however many stacks inlining makes of it. A
     * function pointer or a std::function in the type could be anything. */
    bool lambda = strstr(name, "Ul") || strstr(name, "$_");
    if (lambda && !strstr(name, "PF") && !strstr(name, "St8function"))
        unwinding->stack->identity_depth = 0;
    else if (strstr(name, "Async"))
        unwinding->wanted = unwinding->stack->identity_depth = STACK_DEPTH;
}

uintptr_t stack_hint(const struct call *call) {
    return ((uintptr_t)call->frame ^ code_of(call)) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

/* The hook's frame is at the same address, so the slots above it are in this thread's
 * live stack. */
BARE bool stack_repeats(const struct stack *earlier, const struct call *call) {
    if (earlier->top != call->frame || earlier->code != code_of(call))
        return false;
    for (int i = 0; i < earlier->identity_depth; i++)
        if (!earlier->slots[i] || *earlier->slots[i] != earlier->frames[i])
            return false;
    return true;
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

void stack_forget(void) {
    std_routine = NULL;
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
        if (i < stack->identity_depth)
            identity.key = add_address(identity.key, frame);
        if (!identity.creator.path || is_libstdcxx(identity.creator.path))
            identity.creator = frame;
    }
    return identity;
}

struct stack_identity stack_take(struct stack *stack, const struct call *call) {
    if (is_libstdcxx(code_address_of((uintptr_t)call->start).path))
        std_routine = call->start;
    *stack =
        (struct stack){.top = call->frame, .code = code_of(call), .identity_depth = USUAL_DEPTH};
    struct unwinding unwinding = {
        .stack = stack, .caller = (uintptr_t)call->caller, .wanted = USUAL_DEPTH};
    if (is_std_thread(call))
        look_into_state(&unwinding, call->argument);
    _Unwind_Backtrace(take_frame, &unwinding);
    if (!stack->depth)
        stack->frames[stack->depth++] = unwinding.caller;
    stack->identity_depth =
        stack->identity_depth < stack->depth ? stack->identity_depth : stack->depth;
    return identify(stack);
}
