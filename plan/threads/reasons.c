#include "plan/threads/reasons.h"

#include "plan/threads/history.h"

const char *reasons_role(const struct thread *thread) {
    static const char *const names[] = {"helper", "host", "worker"};
    return names[thread->decided.role];
}

static const char *explain_helper(const struct thread *thread) {
    if (history_is_heavy(thread))
        return thread->history.weight.times_heavy ? "heavy" : "its site is heavy";
    if (history_is_light(thread))
        return thread->history.woken ? "light" : "its site is light";
    return thread->history.woken ? "not proved light" : "has not woken";
}

const char *reasons_why(const struct thread *thread) {
    const struct observed *seen = &thread->seen;
    if (seen->rule != RULE_NONE)
        return seen->rule == RULE_KEEP ? "kept by PLACE_RULES" : "PLACE_RULES";
    switch (thread->decided.reason) {
    case REASON_LIBRARY:
        if (seen->origin == ORIGIN_POOL)
            return "from a pool library";
        return history_is_heavy(thread) ? "driver or allocator, heavy" : "driver or allocator";
    case REASON_PIN:
        return seen->launched ? "pinned, and launches" : "pinned by the engine";
    case REASON_LAUNCHES:
        return "launches GPU work";
    case REASON_RUNTIME:
        return "calls the runtime";
    case REASON_DRIVES_POOL:
        return "drives the pool";
    case REASON_NO_OTHER_HOST:
        return seen->main ? "main thread, no other host" : "started the pool";
    case REASON_BEHAVIOUR:
        return "computes with the host";
    default:
        return explain_helper(thread);
    }
}

const char *reasons_remark(const struct thread *thread) {
    return thread->history.starvation.dropped ? ", unpinned: its CPU was busy" : "";
}
