#include "shim/decide.h"

#include "plan/mem.h"
#include "plan/roles.h"
#include "plan/spare.h"
#include "shim/apply.h"
#include "shim/bounds.h"
#include "shim/log.h"
#include "shim/report.h"
#include "shim/state.h"

#include <errno.h>

/* Read only once it is needed, so that a process which is no engine never opens sysfs. */
struct world {
    unsigned version; /* of the bounds */
    struct source source;
    char fault[200];
    struct cpuset scratch;
    struct layout layout;
    struct plan plan;
    struct machine machine;
};

static struct {
    struct world *world;
    bool placing, aux_on;
    struct room room;
    unsigned epoch;
    uint64_t layout_hash;
    int cramped_sweeps;
} now;

void decide_forget(void) {
    now = (__typeof__(now)){0};
}

static bool read_world(struct world *world, bool ranked) {
    struct text fault = TEXT(world->fault);
    if (source_open(&world->source, settings.sysroot, &fault))
        return false;
    bool read = world->version == bounds_version() ||
                !machine_read(&world->machine, &world->source, &settings, bounds_allowed(), &fault);
    if (read && ranked)
        rank_read(&world->machine, &world->source);
    source_close(&world->source);
    if (!read)
        return false;
    world->version = bounds_version();
    world->layout =
        (struct layout){.machine = &world->machine, .plan = &world->plan, .settings = &settings};
    plan_make(&world->plan, &world->machine, &settings);
    now.layout_hash = 0;
    return true;
}

/* NULL, or why the machine cannot be read. */
static const char *load(bool ranked) {
    if (now.world && now.world->version != bounds_version()) {
        mem_free(now.world, sizeof *now.world);
        now.world = NULL;
        now.placing = false;
    }
    if (now.world && now.world->version && (now.world->machine.ranked || !ranked))
        return NULL;
    if (!now.world && !(now.world = mem_alloc(sizeof *now.world)))
        return files_error(ENOMEM);
    now.placing = false;
    return read_world(now.world, ranked) ? NULL : now.world->fault;
}

static bool load_or_give_up(bool ranked) {
    const char *fault = state.given_up ? NULL : load(ranked);
    if (fault)
        decide_give_up("cannot read the machine", fault);
    return !state.given_up;
}

void decide_check_settings(void) {
    const char *fault = *settings.sysroot ? load(true) : NULL;
    if (fault) {
        log_warn("PLACE_SYSROOT: %s; ignored", fault);
        settings.sysroot = "";
    }
    if (settings_fit(&settings, *settings.sysroot ? &now.world->machine.allowed : bounds_allowed(),
                     log_complain) &&
        *settings.sysroot)
        plan_make(&now.world->plan, &now.world->machine, &settings);
}

void decide_give_up(const char *what, const char *cause) {
    if (!state.given_up)
        log_warn("%s (%s); nothing is placed", what, cause);
    state.given_up = true;
    now.placing = false;
    threads_each (thread)
        apply_thread(thread);
}

static void place_sweeper(struct world *world) {
    struct cpuset *cpus = &world->scratch;
    *cpus = world->layout.spare;
    if (cpuset_empty(cpus)) {
        *cpus = world->plan.usable;
        cpuset_minus(cpus, &world->layout.hosts);
        spare_drop_isolated(cpus, &world->machine);
    }
    bounds_place_sweeper(cpuset_empty(cpus) ? &world->plan.usable : cpus);
}

static void lay_out(struct world *world) {
    struct layout *layout = &world->layout;
    seats_assign(layout, threads_facts());
    now.aux_on = settings.aux.mode || !settings_place(&settings);
    now.room = masks_room(layout, now.aux_on);
    uint64_t hash = cpuset_hash(&layout->hosts) + 3 * cpuset_hash(&layout->workers) +
                    5 * cpuset_hash(&layout->spare);
    if (hash != now.layout_hash || !now.placing) {
        now.layout_hash = hash;
        now.epoch++;
        report_layout(layout);
    }
    place_sweeper(world);
}

/* While placement is off our thread still keeps clear of a pinned host, so that an A/B measures the
 * engine and not us. */
static void stand_by(void) {
    static struct cpuset cpus;
    cpus = *bounds_allowed();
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
    bool placing = state.engine && state.enabled &&
                   load_or_give_up(seats_need_ranks(threads_facts(), &settings));
    if (placing)
        lay_out(now.world);
    else
        stand_by();
    now.placing = placing;
    threads_each (thread)
        apply_thread(thread);
    if (!settings.sweep_ms)
        decide_advise();
}

void decide_advise(void) {
    static bool plan_told;
    if (!now.placing)
        return;
    const struct layout *layout = &now.world->layout;
    for (int i = 0; !plan_told && i < layout->plan->warning_count; i++)
        log_warn("%s", layout->plan->warnings[i]);
    plan_told = true;

    bool no_spare = now.aux_on && cpuset_empty(&layout->spare);
    bool too_many =
        settings.workers.mode == MODE_AUTO && layout->worker_count > layout->plan->advised_workers;
    /* One host handing over to another looks like this for a moment. */
    now.cramped_sweeps = no_spare || too_many ? now.cramped_sweeps + 1 : 0;
    if (now.cramped_sweeps < 2 && settings.sweep_ms)
        return;
    if (no_spare)
        log_warn_once("%s", spare_advice(&settings.aux));
    if (too_many)
        log_warn_once(
            "the engine runs %d workers where this machine suits %d; give it %d threads in all",
            layout->worker_count, layout->plan->advised_workers, layout->plan->advised_workers + 1);
}

struct decision decide_thread(const struct thread *thread) {
    /* Between a change of the bounds and the next decide_all, the layout may lie outside them. */
    if (!now.placing || now.world->version != bounds_version())
        return (struct decision){MASK_OWN, -1, 0, NULL};
    const struct layout *layout = &now.world->layout;
    return (struct decision){masks_kind(layout, now.room, &thread->facts), thread->facts.seat,
                             now.epoch, layout};
}

const struct cpuset *decide_shown_cpus(void) {
    static struct cpuset shown;
    if (!settings.count_mode || !load_or_give_up(true))
        return NULL;
    shown = now.world->plan.host_set;
    cpuset_or(&shown, &now.world->plan.worker_set);
    return &shown;
}

bool decide_is_shown(const struct cpuset *mask) {
    const struct cpuset *shown = decide_shown_cpus();
    return shown && cpuset_equal(shown, mask);
}

bool decide_is_current(void) {
    return !state.enabled || state.given_up ||
           (now.placing && now.world->version == bounds_version());
}
