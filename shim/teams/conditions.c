#include "shim/teams/conditions.h"

#include "shim/base/kernel.h"
#include "shim/teams/team.h"

#include <pthread.h>
#include <stdatomic.h>

#define WAIT "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"
#define NOTIFY_ONE "_ZNSt18condition_variable10notify_oneEv"

/* Longer than the serial work between two operators, and short beside a pause between requests. */
#define SPIN (NS_PER_MS / 5)
/* A worker's variable is notified again and again in quick succession. No other is spun on. */
#define QUICK (10 * NS_PER_MS)
enum { QUICK_NOTICES = 32, SLOT_COUNT = 1021 };

/* Two variables that meet in one slot only lose their spinning. */
static struct slot {
    _Alignas(64) _Atomic uintptr_t condition;
    _Atomic int64_t notified_at;
    atomic_int streak;
} slots[SLOT_COUNT];

static atomic_bool wanted, vetoed;
/* The last notice after which this thread has spun in vain. */
static _Thread_local int64_t spun_after;
static _Thread_local void (*real_wait)(void *condition, void *lock);

static struct slot *slot_of(uintptr_t condition) {
    return &slots[condition / sizeof(void *) % SLOT_COUNT];
}

static void before_notify(struct import_call *call) {
    struct slot *slot = slot_of(call->arguments[0]);
    int64_t now = clock_now();
    if (slot->condition != call->arguments[0]) {
        slot->streak = 0;
        slot->condition = call->arguments[0];
    } else if (slot->streak < QUICK_NOTICES) {
        slot->streak = now - slot->notified_at < QUICK ? slot->streak + 1 : 0;
    }
    slot->notified_at = now;
}

/* To its caller this is a spurious wake-up, after which it checks its condition under the mutex.
 * Going on to sleep from here could miss a notice. A std::unique_lock begins with its mutex's
 * address. */
static void spin(void *condition, pthread_mutex_t *const *lock) {
    const struct slot *slot = slot_of((uintptr_t)condition);
    int64_t seen = slot->notified_at, end = clock_now() + SPIN;
    pthread_mutex_unlock(*lock);
    while (slot->notified_at == seen && clock_now() < end)
        team_pause();
    spun_after = seen;
    pthread_mutex_lock(*lock);
}

/* A thread that is woken under SCHED_BATCH preempts nobody, and the caller of a run takes back the
 * work that no worker has begun. The thread has that policy only while it sleeps, so no code of the
 * program's sees it or passes it on. */
static void sleep_deferring(void *condition, void *lock) {
    bool swapped = kernel_swap_policy(SCHED_OTHER, SCHED_BATCH);
    real_wait(condition, lock);
    if (swapped)
        kernel_swap_policy(SCHED_BATCH, SCHED_OTHER);
}

static void before_wait(struct import_call *call) {
    const struct slot *slot = slot_of(call->arguments[0]);
    if (!wanted || vetoed || slot->condition != call->arguments[0] || slot->streak < QUICK_NOTICES)
        return;
    enum idling idling = team_idling();
    if (idling == IDLE_DEFERS) {
        real_wait = (__typeof__(real_wait))call->target;
        call->target = (void *)sleep_deferring;
    } else if (idling != IDLE_SLEEPS && slot->notified_at != spun_after) {
        call->target = (void *)spin;
    }
}

bool conditions_attach(struct importer importer) {
    return imports_intercept(importer, NOTIFY_ONE, before_notify) &&
           imports_intercept(importer, WAIT, before_wait);
}

void conditions_spin(void) {
    wanted = true;
}

void conditions_never_spin(void) {
    vetoed = true;
}
