#include "shim/placer/placer.h"

#include "plan/cpus/spare.h"
#include "plan/threads/roles.h"
#include "shim/advice.h"
#include "shim/base/log.h"
#include "shim/placer/affinity.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/machine_cache.h"
#include "shim/placer/report.h"
#include "shim/preload/sizing.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

static struct {
    bool placing, aux_on;
    unsigned world_version; /* that the layout is for */
    struct room room;
    unsigned epoch;
    uint64_t layout_hash;
} now;

/* Apart from `now`, so that a fork does not touch its pages. */
static struct layout layout;

void decide_forget(void) {
    now = (__typeof__(now)){0};
}

/* Between a change of the bounds and the next decide_all, the layout may lie outside them. */
static bool is_laid_out(void) {
    return now.placing && now.world_version == world_version();
}

static bool load_or_give_up(bool ranked) {
    const char *fault = state.given_up ? NULL : world_load(ranked);
    if (fault)
        decide_give_up("cannot read the machine", fault);
    return !state.given_up;
}

void decide_give_up(const char *what, const char *cause) {
    if (!state.given_up)
        log_warn("%s (%s); nothing is placed", what, cause);
    state.given_up = true;
    now.placing = false;
    sizing_update();
    threads_each (thread)
        apply_thread(thread);
}

static void place_sweeper(void) {
    static struct cpuset cpus;
    cpuset_copy(&cpus, &layout.spare);
    if (cpuset_empty(&cpus)) {
        cpuset_copy(&cpus, &layout.plan->usable);
        cpuset_minus(&cpus, &layout.hosts);
        spare_drop_isolated(&cpus, layout.machine);
    }
    bounds_place_sweeper(cpuset_empty(&cpus) ? &layout.plan->usable : &cpus);
}

/* Pins help a runtime's team only while it computes in parallel, alone on its CPUs. */
static bool is_crowded(void) {
    int hosts = 0;
    facts_each (thread, threads_facts())
        hosts += thread->reason == REASON_RUNTIME;
    return hosts > 1 || (hosts && !sizing_suits_pins());
}

static bool wants_placement(void) {
    return state.enabled && (settings_place(&settings) || state.switched_on);
}

static void lay_out(void) {
    layout.crowded = is_crowded();
    layout.machine = &world_get()->machine;
    layout.plan = &world_get()->plan;
    layout.settings = &settings;
    seats_assign(&layout, threads_facts());
    now.aux_on = settings.aux.mode || !settings_place(&settings);
    now.room = masks_room(&layout, now.aux_on);
    uint64_t hash = cpuset_hash(&layout.hosts) + 3 * cpuset_hash(&layout.workers) +
                    5 * cpuset_hash(&layout.spare);
    if (hash != now.layout_hash || !is_laid_out()) {
        now.layout_hash = hash;
        now.world_version = world_version();
        now.epoch++;
        report_layout(&layout);
    }
    place_sweeper();
}

/* While placement is off our thread still keeps clear of a pinned host, so that an A/B measures the
 * engine and not us. */
static void stand_by(void) {
    static struct cpuset cpus;
    cpuset_copy(&cpus, bounds_allowed());
    facts_each (thread, threads_facts()) {
        thread->held = thread->evicted = false;
        if (thread->role == ROLE_HOST && facts_pinned(thread))
            cpuset_remove(&cpus, thread->pin);
    }
    bounds_place_sweeper(cpuset_empty(&cpus) ? bounds_allowed() : &cpus);
}

void decide_all(void) {
    if (roles_decide(threads_facts()) && !state.engine) {
        state.engine = true;
        log_info("this process is an engine; placement is %s", state.enabled ? "on" : "off");
    }
    sizing_update();
    bool placing = state.engine && wants_placement() &&
                   load_or_give_up(seats_need_ranks(threads_facts(), &settings));
    if (placing)
        lay_out();
    else
        stand_by();
    now.placing = placing;
    threads_each (thread)
        apply_thread(thread);
    if (!settings.sweep_ms)
        decide_advise();
}

void decide_advise(void) {
    advice_give(is_laid_out() ? &layout : NULL, now.aux_on);
}

struct decision decide_thread(const struct thread *thread) {
    if (!is_laid_out())
        return (struct decision){MASK_OWN, -1, 0, NULL};
    return (struct decision){masks_kind(&layout, now.room, &thread->facts), thread->facts.seat,
                             now.epoch, &layout};
}

const struct cpuset *decide_shown_cpus(void) {
    static struct cpuset shown;
    /* Libraries size their arrays by one answer and index them by the next. */
    if (!cpuset_empty(&shown))
        return &shown;
    if (!settings.count_mode || start_is_launcher() || !load_or_give_up(true))
        return NULL;
    cpuset_copy(&shown, &world_get()->plan.host_set);
    cpuset_or(&shown, &world_get()->plan.worker_set);
    return &shown;
}

bool decide_is_shown(const struct cpuset *mask) {
    const struct cpuset *shown = decide_shown_cpus();
    return shown && cpuset_equal(shown, mask);
}

bool decide_is_current(void) {
    return !wants_placement() || state.given_up || is_laid_out();
}
