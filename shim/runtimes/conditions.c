#include "shim/runtimes/conditions.h"

#include "shim/base/kernel.h"
#include "shim/core/state.h"

#include <pthread.h>
#include <stdatomic.h>

#define WAIT "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"
#define NOTIFY_ONE "_ZNSt18condition_variable10notify_oneEv"

/* Longer than the serial work between two operators, and short beside a pause between requests. */
#define SPIN (NS_PER_MS / 5)
#define DEFERRAL (2 * NS_PER_MS)
/* A worker's variable is notified again and again in quick succession. No other is spun on. */
#define QUICK (10 * NS_PER_MS)
enum { QUICK_NOTICES = 32, SLOT_COUNT = 1021 };

/* Two variables that meet in one slot only lose their spinning. */
static struct slot {
    _Alignas(64) _Atomic uintptr_t condition;
    _Atomic int64_t notified_at;
    atomic_int streak;
} slots[SLOT_COUNT];

/* The variables on which our workers sleep at this moment. A worker that finds no free place is not
 * listed. */
static pthread_cond_t *_Atomic slept_on[SLOT_COUNT];

static enum runtime_id runtime;
/* The last notice after which this thread has spun in vain. */
static _Thread_local int64_t spun_after;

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
    int64_t seen = slot->notified_at,
            end = clock_now() + (team_idling(runtime) == IDLE_SPINS_BARELY ? BARE_SPIN : SPIN);
    pthread_mutex_unlock(*lock);
    while (slot->notified_at == seen && clock_now() < end)
        adapter_pause();
    spun_after = seen;
    pthread_mutex_lock(*lock);
}

static pthread_cond_t *_Atomic *list_sleeper(pthread_cond_t *condition) {
    size_t first = (size_t)(slot_of((uintptr_t)condition) - slots);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        pthread_cond_t *none = NULL, *_Atomic *place = &slept_on[(first + i) % SLOT_COUNT];
        if (atomic_compare_exchange_strong(place, &none, condition))
            return place;
    }
    return NULL;
}

static void sleep_listed(pthread_cond_t *condition, void *lock) {
    __typeof__(&sleep_listed) real = (__typeof__(real))imports_wrapped();
    pthread_cond_t *_Atomic *place = list_sleeper(condition);
    real(condition, lock);
    if (place)
        *place = NULL;
}

/* The caller of a run takes back the work that no worker has begun. So a worker that is late leaves
 * the run to its caller, as if the pool had one thread, and it is not woken again meanwhile. */
static void sleep_and_defer(pthread_cond_t *condition, pthread_mutex_t *const *lock) {
    sleep_listed(condition, (void *)lock);
    pthread_mutex_unlock(*lock);
    kernel_nap(DEFERRAL);
    pthread_mutex_lock(*lock);
}

/* A forked child does not have the sleepers, but its copies of their variables still count them, so
 * destroying the pool would wait for ever. Without us, those workers might still have been
 * spinning.
 */
static void forget_sleepers(void) {
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (slept_on[i]) {
            pthread_cond_init(slept_on[i], NULL);
            slept_on[i] = NULL;
        }
    }
}

static void before_wait(struct import_call *call) {
    if (!local.is_labelled)
        return;
    const struct slot *slot = slot_of(call->arguments[0]);
    bool is_worker = slot->condition == call->arguments[0] && slot->streak >= QUICK_NOTICES;
    enum idling idling = team_idling(runtime);
    if (is_worker && idling == IDLE_DEFERS)
        call->wrapper = (void *)sleep_and_defer;
    else if (is_worker && idling <= IDLE_SPINS_BARELY && slot->notified_at != spun_after)
        call->wrapper = (void *)spin;
    else
        call->wrapper = (void *)sleep_listed;
}

bool conditions_attach(enum runtime_id id, struct importer importer) {
    static const struct interception both[] = {{NOTIFY_ONE, .handler = before_notify},
                                               {WAIT, .handler = before_wait}};
    static atomic_bool handles_forks;
    runtime = id;
    if (!got_slot(importer, NOTIFY_ONE) || !got_slot(importer, WAIT) ||
        (!atomic_exchange(&handles_forks, true) && pthread_atfork(NULL, NULL, forget_sleepers)))
        return false;
    return imports_intercept_all(importer, both, COUNT_OF(both));
}

void conditions_adopt_new_threads(bool on) {
    local.labels_children = on;
}
