#include "plan/threads/assign.h"

#include "plan/cpus/spare.h"

bool seats_wanted(const struct facts *thread) {
    return thread->role == ROLE_HOST ||
           (thread->role == ROLE_WORKER &&
            (facts_pinned(thread) || thread->rule == RULE_WORKER || facts_worked_lately(thread)));
}

static const struct cpus_setting *setting_for(const struct settings *settings, enum role role) {
    return role == ROLE_HOST ? &settings->host : &settings->workers;
}

static bool may_move(const struct facts *thread) {
    return thread->rule != RULE_KEEP && !thread->starve.dropped;
}

static bool ours_to_pin(const struct layout *layout, const struct facts *thread) {
    enum mode mode = setting_for(layout->settings, thread->role)->mode;
    return (mode == MODE_GIVEN || (mode == MODE_AUTO && !layout->crowded)) && may_move(thread);
}

bool seats_need_ranks(struct facts *threads, const struct settings *settings) {
    facts_each (thread, threads)
        if (seats_wanted(thread) && !facts_pinned(thread))
            return true;
    return settings->host.mode || settings->workers.mode;
}

static bool is_taken(const struct layout *layout, int cpu) {
    return cpuset_has(&layout->hosts, cpu) || cpuset_has(&layout->workers, cpu);
}

static bool core_is_free(const struct layout *layout, int cpu) {
    return cpuset_has(&layout->plan->usable, cpu) && !cpuset_has(&layout->cores, cpu);
}

static void seat(struct layout *layout, struct facts *thread, int cpu, bool held) {
    thread->seat = cpu;
    thread->held = held && cpu >= 0;
    cpuset_add(thread->role == ROLE_HOST ? &layout->hosts : &layout->workers, cpu);
    machine_add_core(layout->machine, &layout->cores, cpu);
}

/* The first CPU of `list` on a free core, inside `within` if that is given. */
static int first_free(const struct layout *layout, const struct cpulist *list,
                      const struct cpuset *within) {
    for (int i = 0; i < list->count; i++) {
        int cpu = list->cpus[i];
        if (core_is_free(layout, cpu) && (!within || cpuset_has(within, cpu)) &&
            (list != &layout->plan->cores || layout->machine->cpus[cpu].class != CLASS_LOWPOWER))
            return cpu;
    }
    return -1;
}

/* A LIST may name two CPUs of one core; that is the user's business. */
static int first_listed(const struct layout *layout, const struct cpus_setting *setting) {
    for (int i = 0; i < setting->order.count; i++) {
        int cpu = setting->order.cpus[i];
        if (cpuset_has(&layout->plan->usable, cpu) && !is_taken(layout, cpu))
            return cpu;
    }
    return -1;
}

static int planned_seat(const struct layout *layout, enum role role, const struct cpuset *within) {
    const struct plan *plan = layout->plan;
    const struct machine *machine = layout->machine;
    int cpu = first_free(layout, role == ROLE_HOST ? &plan->hosts : &plan->workers, within);
    /* Hosts are taken to have started in the order of their GPUs. */
    int earlier_hosts = cpuset_count(&layout->hosts);
    if (cpu < 0 && role == ROLE_HOST && !within && earlier_hosts < machine->visible_count)
        cpu =
            first_free(layout, &plan->cores, &machine->gpus[machine->visible[earlier_hosts]].near);
    return cpu >= 0 ? cpu : first_free(layout, &plan->cores, within);
}

static void pin_thread(struct layout *layout, struct facts *thread) {
    const struct cpus_setting *setting = setting_for(layout->settings, thread->role);
    if (setting->mode == MODE_GIVEN)
        seat(layout, thread, first_listed(layout, setting), true);
    else if (core_is_free(layout, thread->refuge))
        seat(layout, thread, thread->refuge, true);
    else
        seat(layout, thread, planned_seat(layout, thread->role, NULL), true);
}

/* Where a thread that we do not pin is, or counts as being. */
static void seat_unheld(struct layout *layout, struct facts *thread) {
    if (facts_pinned(thread)) {
        thread->evicted = ours_to_pin(layout, thread) && is_taken(layout, thread->pin);
        if (!thread->evicted)
            seat(layout, thread, thread->pin, false);
        return;
    }
    int cpu = planned_seat(layout, thread->role, thread->chosen ? &thread->own : NULL);
    seat(layout, thread, cpu < 0 && thread->chosen ? cpuset_next(&thread->own, 0) : cpu, false);
}

static bool in_the_way(const struct layout *layout, struct facts *threads,
                       const struct facts *worker, int *left) {
    facts_each (host, cpuset_has(&layout->cores, worker->pin) ? threads : NULL) {
        if (host->role == ROLE_HOST && host->held &&
            machine_same_core(layout->machine, host->seat, worker->pin) &&
            host->seat != host->pin) {
            *left = host->pin;
            return true;
        }
    }
    return false;
}

/* Workers keep the engine's pins, but one whose core a host was given takes the core that
 * it left. */
static void seat_pinned_workers(struct layout *layout, struct facts *threads) {
    int left;
    facts_each (thread, threads) {
        if (thread->role != ROLE_WORKER || !facts_pinned(thread) || thread->seat >= 0 ||
            ours_to_pin(layout, thread))
            continue;
        thread->evicted = in_the_way(layout, threads, thread, &left);
        if (!thread->evicted)
            seat(layout, thread, thread->pin, false);
    }
    facts_each (thread, threads) {
        if (thread->role != ROLE_WORKER || !thread->evicted || !may_move(thread) ||
            !in_the_way(layout, threads, thread, &left))
            continue;
        seat(layout, thread,
             core_is_free(layout, left) ? left : planned_seat(layout, ROLE_WORKER, NULL), true);
        thread->evicted = !thread->held;
    }
}

static bool is_waiting(const struct facts *thread, enum role role) {
    return thread->role == role && thread->seat < 0 && !thread->evicted && seats_wanted(thread);
}

static void seat_hosts(struct layout *layout, struct facts *threads) {
    facts_each (thread, threads)
        if (is_waiting(thread, ROLE_HOST) && ours_to_pin(layout, thread))
            pin_thread(layout, thread);
    facts_each (thread, threads)
        if (is_waiting(thread, ROLE_HOST) && facts_pinned(thread))
            seat_unheld(layout, thread);
}

static bool may_stay(const struct layout *layout, const struct facts *worker) {
    int cpu = worker->previous_seat;
    if (!cpuset_has(&layout->plan->worker_set, cpu) || worker->refuge >= 0)
        return false;
    return layout->settings->workers.mode == MODE_GIVEN ? !is_taken(layout, cpu)
                                                        : core_is_free(layout, cpu);
}

/* A worker stays on its core, and with its cache, when others come and go. */
static void pin_workers(struct layout *layout, struct facts *threads) {
    facts_each (thread, threads)
        if (is_waiting(thread, ROLE_WORKER) && ours_to_pin(layout, thread) &&
            may_stay(layout, thread))
            seat(layout, thread, thread->previous_seat, true);
    facts_each (thread, threads)
        if (is_waiting(thread, ROLE_WORKER) && ours_to_pin(layout, thread))
            pin_thread(layout, thread);
}

static void seat_rest(struct layout *layout, struct facts *threads, enum role role) {
    facts_each (thread, threads)
        if (is_waiting(thread, role))
            seat_unheld(layout, thread);
}

static void begin(struct layout *layout, struct facts *threads) {
    cpuset_clear(&layout->hosts);
    cpuset_clear(&layout->workers);
    cpuset_clear(&layout->cores);
    layout->host_count = layout->worker_count = layout->heavy_count = 0;
    layout->contended = layout->crowded;
    facts_each (thread, threads) {
        thread->previous_seat = thread->held ? thread->seat : -1;
        thread->seat = -1;
        thread->held = thread->evicted = false;
        if (thread->starve.dropped)
            thread->refuge = starve_wants_refuge(&thread->starve) ? thread->last_cpu : -1;
        layout->host_count += thread->role == ROLE_HOST;
        layout->worker_count += thread->role == ROLE_WORKER && seats_wanted(thread);
        layout->heavy_count += facts_heavy(thread);
        layout->contended |= thread->role == ROLE_HOST && thread->starve.dropped;
        if (thread->rule == RULE_KEEP && seats_wanted(thread) && facts_pinned(thread))
            seat(layout, thread, thread->pin, false);
    }
}

/* Those who have no choice sit first. */
void seats_assign(struct layout *layout, struct facts *threads) {
    begin(layout, threads);
    seat_hosts(layout, threads);
    seat_pinned_workers(layout, threads);
    seat_rest(layout, threads, ROLE_HOST);
    pin_workers(layout, threads);
    seat_rest(layout, threads, ROLE_WORKER);
    spare_find(&layout->spare, layout->machine, &layout->settings->aux, &layout->plan->usable,
               &layout->hosts, &layout->workers);
}
