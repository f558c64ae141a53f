#include "shim/stack.h"

#include "plan/text.h"
#include "shim/objects.h"

#include <string.h>
#include <unwind.h>

/* Rust's and libgomp's sites differ at the third frame. A deeper look would split one site by who
 * called it; only an unoptimised std::async needs it. */
enum { USUAL_DEPTH = 5, OWN_FRAME_LIMIT = 8 };

/* libstdc++ starts every std::thread, jthread and async at this one routine. */
static void *(*_Atomic std_routine)(void *);

struct unwinding {
    struct stack *stack;
    uintptr_t caller;
    int wanted, skipped;
};

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *context, void *argument) {
    struct unwinding *unwinding = argument;
    struct stack *stack = unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    if (!stack->depth && address != unwinding->caller)
        return ++unwinding->skipped < OWN_FRAME_LIMIT ? _URC_NO_REASON : _URC_END_OF_STACK;
    if (address)
        stack->frames[stack->depth++] = address;
    return stack->depth < unwinding->wanted ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The argument is a std::thread::_State. By the Itanium ABI its vtable has the type's information
 * before it, then two destructors, then _M_run. */
static void look_into_state(struct unwinding *unwinding, void *state) {
    const uintptr_t *vtable = *(const uintptr_t **)state;
    const char *const *type = (const char *const *)vtable[-1];
    const char *name = type ? type[1] : "";
    unwinding->stack->code = vtable[2];
    /* A lambda's type is one place in the source, however many stacks inlining makes of it. A
     * function pointer or a std::function in the type could be anything. */
    bool lambda = strstr(name, "Ul") || strstr(name, "$_");
    if (lambda && !strstr(name, "PF") && !strstr(name, "St8function"))
        unwinding->stack->telling = 0;
    else if (strstr(name, "Async"))
        unwinding->wanted = unwinding->stack->telling = STACK_DEPTH;
}

uint64_t stack_take(struct stack *stack, void *(*start)(void *), void *argument, void *caller) {
    *stack = (struct stack){.code = (uintptr_t)start, .telling = USUAL_DEPTH};
    struct unwinding unwinding = {stack, (uintptr_t)caller, USUAL_DEPTH, 0};
    if (start == std_routine && argument)
        look_into_state(&unwinding, argument);
    objects_begin_walk();
    _Unwind_Backtrace(take_frame, &unwinding);
    objects_end_walk();
    if (!stack->depth)
        stack->frames[stack->depth++] = (uintptr_t)caller;
    stack->telling = stack->telling < stack->depth ? stack->telling : stack->depth;
    uint64_t hash = text_hash(TEXT_HASH_START, &stack->code, sizeof stack->code);
    return text_hash(hash, stack->frames, (size_t)stack->telling * sizeof *stack->frames);
}

static bool is_libstdcxx(const char *path) {
    return text_glob("libstdc++[.-]*", text_basename(path));
}

static struct place place_of(uintptr_t address) {
    struct object object;
    /* Code that was generated at run time has no address that lasts. */
    return objects_find(&object, address) ? (struct place){object.path, address - object.base}
                                          : (struct place){"?", 0};
}

bool stack_learn(void *(*start)(void *)) {
    if (start == std_routine || !is_libstdcxx(place_of((uintptr_t)start).path))
        return false;
    std_routine = start;
    return true;
}

void stack_forget(void) {
    std_routine = NULL;
}

static uint64_t add_place(uint64_t hash, struct place place) {
    const char *file = text_basename(place.path);
    return text_hash(text_hash(hash, file, strlen(file)), &place.offset, sizeof place.offset);
}

struct stack_identity stack_identify(const struct stack *stack) {
    struct stack_identity identity = {.code = place_of(stack->code)};
    identity.key = add_place(TEXT_HASH_START, identity.code);
    for (int i = 0; i < stack->depth; i++) {
        /* A return address may lie just past its function's end. */
        struct place frame = place_of(stack->frames[i] - 1);
        if (i < stack->telling)
            identity.key = add_place(identity.key, frame);
        if (!identity.creator.path || is_libstdcxx(identity.creator.path))
            identity.creator = frame;
    }
    return identity;
}
