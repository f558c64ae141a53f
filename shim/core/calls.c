#include "shim/core/calls.h"

#include "shim/core/callers.h"
#include "shim/core/own_thread.h"
#include "shim/core/self.h"
#include "shim/core/start.h"

__attribute__((cold, noinline)) static void enrol(void) {
    local.has_called = true;
    if (!start_library() || !state_enter())
        return;
    struct record *self = self_record();
    if (self) {
        callers_add(self);
        placer_note_call(&placer, self);
    }
    state_leave();
    own_thread_adjust();
}

/* The sweep would find the report too, but there may be no sweep until the placer has seen it. */
__attribute__((cold, noinline)) static void tell_placer(void) {
    if (!state_enter())
        return;
    placer_decide(&placer);
    state_leave();
    own_thread_adjust();
}

/* The record is written only when something has changed, so that threads which call at the same
 * time can all keep it in their caches. */
static void report(enum runtime_id id, int count, struct width width) {
    struct team_record *record = &team_records[id];
    struct team_usage usage = {(uint16_t)count, (uint16_t)width.threads, width.narrowing},
                      last = atomic_load_explicit(&record->usage, memory_order_relaxed);
    if (usage.count != last.count || usage.width != last.width || usage.narrowing != last.narrowing)
        atomic_store_explicit(&record->usage, usage, memory_order_relaxed);
    unsigned bit = 1U << width.narrowing;
    if (!(atomic_load_explicit(&state.narrowings_told[id], memory_order_relaxed) & bit)) {
        state.narrowings_told[id] |= bit;
        tell_placer();
    }
}

int calls_width(enum runtime_id id, int count, bool repeatable) {
    struct team_record *record = &team_records[id];
    if (count > CPU_LIMIT || record->has_lost_width)
        return count;
    if (!local.has_called)
        enrol();
    /* The limits are worked out only once the process has a team. */
    if (!atomic_load_explicit(&state.narrowings_told[id], memory_order_relaxed)) {
        record->usage = (struct team_usage){.count = (uint16_t)count};
        tell_placer();
    }
    struct width width = width_of_call(
        record->limits, (struct width_request){count, local.caller ? local.caller->mask_cpus : 0,
                                               callers_in_flight(), board_room(), repeatable});
    report(id, count, width);
    return width.threads;
}

int calls_lasting_width(enum runtime_id id, int count) {
    struct width_limits limits = team_records[id].limits;
    limits.follows_load = false;
    struct width_request request = {.count = count};
    return team_records[id].has_lost_width ? count : width_of_call(limits, request).threads;
}
