#include "shim/teams/team.h"

#include <stdatomic.h>
#include <stddef.h>

static const struct team_observer *observer;
static atomic_int live_limit, limit_without_neighbours; /* 0 until they are known */
static atomic_int machine_cores;
static atomic_bool pinned;
static _Atomic uint64_t last_report;

static _Thread_local bool has_called;
static _Thread_local _Atomic uint64_t *calls;

void team_start(const struct team_observer *given) {
    observer = given;
}

void team_forget(void) {
    live_limit = limit_without_neighbours = 0;
    last_report = 0;
    has_called = false;
    calls = NULL;
}

void team_set_limits(struct team_limits limits) {
    pinned = limits.pinned;
    machine_cores = limits.machine_cores;
    limit_without_neighbours = limits.without_neighbours;
    live_limit = limits.live;
}

void team_count_calls_in(_Atomic uint64_t *counter) {
    has_called = true;
    calls = counter;
}

void team_count_call(void) {
    if (!has_called) {
        has_called = true;
        observer->first_call();
    }
    if (calls)
        atomic_fetch_add_explicit(calls, 1, memory_order_relaxed);
}

void team_fit(struct team *team) {
    if (!live_limit)
        observer->need_limits();
    int limit = team->live ? live_limit : limit_without_neighbours;
    team->now = limit && limit < team->asked ? limit : team->asked;
}

bool team_is_pinned(void) {
    return pinned;
}

int team_machine_cores(void) {
    if (!live_limit)
        observer->need_limits();
    return machine_cores;
}

bool team_is_unreported(void) {
    return !last_report;
}

void team_report(const struct team *team) {
    uint64_t report = (uint64_t)(uintptr_t)team->runtime << 33 ^ (uint64_t)team->live << 32 ^
                      (uint64_t)team->asked << 16 ^ (uint64_t)team->now;
    if (report == last_report)
        return;
    last_report = report;
    observer->changed(team);
}
