#include "plan/threads/assign.h"

#include "plan/cpus/spare.h"
#include "plan/threads/history.h"
#include "plan/threads/nodes.h"

bool assign_needs_core(const struct thread *thread) {
    if (thread->decided.role != ROLE_WORKER)
        return thread->decided.role == ROLE_HOST;
    return thread_pinned_by_engine(thread) || thread->seen.rule == RULE_WORKER ||
           history_worked_lately(thread);
}

bool assign_is_busy(const struct thread *thread) {
    return thread->decided.role != ROLE_HELPER &&
           (thread->history.full_load || thread->decided.reason == REASON_RULE);
}

bool assign_needs_ranks(struct thread *threads, const struct settings *settings) {
    threads_each (thread, threads)
        if (assign_needs_core(thread) && !thread_pinned_by_engine(thread))
            return true;
    return settings->host.mode || settings->workers.mode;
}

static bool is_host(const struct thread *thread) {
    return thread->decided.role == ROLE_HOST;
}

static const struct cpus_setting *setting_for(const struct layout *layout,
                                              const struct thread *thread) {
    return is_host(thread) ? &layout->settings->host : &layout->settings->workers;
}

static bool may_move(const struct thread *thread) {
    return thread->seen.rule != RULE_KEEP && !thread->history.starvation.dropped;
}

static bool should_pin(const struct layout *layout, const struct thread *thread) {
    enum mode mode = setting_for(layout, thread)->mode;
    bool by_auto =
        layout->auto_pins == PIN_ALL || (layout->auto_pins == PIN_BUSY && assign_is_busy(thread));
    return (mode == MODE_GIVEN || (mode == MODE_AUTO && by_auto)) && may_move(thread);
}

static bool cpu_is_taken(const struct layout *layout, int cpu) {
    return cpuset_has(&layout->hosts, cpu) || cpuset_has(&layout->workers, cpu);
}

static bool core_is_free(const struct layout *layout, int cpu) {
    return cpuset_has(&layout->plan->usable, cpu) && !cpuset_has(&layout->used_cores, cpu);
}

/* The CPUs that the thread has to stay on, or NULL. Good until the next call. They are those of the
 * NUMA nodes that it is bound to, and of the mask that the engine has given it, unless that is a
 * pin. Servers with a process for each GPU give each a slice of the cores in that way. */
static const struct cpuset *bound_cpus(struct layout *layout, const struct thread *thread) {
    bool bound = nodes_bound_cpus(&layout->scratch, layout->machine, thread);
    const struct cpuset *mask = &thread->affinity.original_mask, *all = &layout->machine->allowed;
    layout->bound_to_nodes |= bound;
    if (cpuset_single(mask) >= 0 || cpuset_within(all, mask) || !cpuset_meets(all, mask))
        return bound ? &layout->scratch : NULL;
    if (!bound || !cpuset_meets(&layout->scratch, mask))
        return mask;
    cpuset_and(&layout->scratch, mask);
    return &layout->scratch;
}

/* Whether auto may put the thread on this CPU. */
static bool suits(struct layout *layout, const struct thread *thread, int cpu) {
    const struct cpuset *within = bound_cpus(layout, thread);
    return core_is_free(layout, cpu) && (!within || cpuset_has(within, cpu));
}

/* A `cpu` of -1 leaves the thread without one. */
static void assign(struct layout *layout, struct thread *thread, int cpu, bool pin) {
    thread->decided.cpu = cpu;
    thread->decided.pin = pin && cpu >= 0;
    layout->has_busy_pin |=
        cpu >= 0 && thread->history.full_load && (pin || thread_pinned_by_engine(thread));
    cpuset_add(is_host(thread) ? &layout->hosts : &layout->workers, cpu);
    machine_add_core(layout->machine, &layout->used_cores, cpu);
}

/* The first CPU of `list` on a free core, inside `within` if that is given. */
static int first_free(const struct layout *layout, const struct cpulist *list,
                      const struct cpuset *within) {
    bool planned = list != &layout->plan->cores;
    for (int i = 0; i < list->count; i++) {
        int cpu = list->cpus[i];
        if (core_is_free(layout, cpu) && (!within || cpuset_has(within, cpu)) &&
            (planned || layout->machine->cpus[cpu].class != CLASS_LOWPOWER))
            return cpu;
    }
    return -1;
}

/* Goes by CPUs and not by cores, since a LIST may name two CPUs of one core on purpose. */
static int first_listed(const struct layout *layout, const struct cpus_setting *setting) {
    for (int i = 0; i < setting->order.count; i++) {
        int cpu = setting->order.cpus[i];
        if (cpuset_has(&layout->plan->usable, cpu) && !cpu_is_taken(layout, cpu))
            return cpu;
    }
    return -1;
}

/* The plan's next CPU for such a thread, or else any free core. */
static int planned_cpu(const struct layout *layout, const struct thread *thread,
                       const struct cpuset *within) {
    const struct plan *plan = layout->plan;
    const struct machine *machine = layout->machine;
    int cpu = first_free(layout, is_host(thread) ? &plan->hosts : &plan->workers, within);
    /* Hosts are assumed to have started in the order of their GPUs. */
    int gpu = cpuset_count(&layout->hosts);
    if (cpu < 0 && is_host(thread) && !within && gpu < machine->visible_count)
        cpu = first_free(layout, &plan->cores, &machine->gpus[machine->visible[gpu]].near);
    return cpu >= 0 ? cpu : first_free(layout, &plan->cores, within);
}

static void pin_thread(struct layout *layout, struct thread *thread) {
    const struct cpus_setting *setting = setting_for(layout, thread);
    if (setting->mode == MODE_GIVEN)
        assign(layout, thread, first_listed(layout, setting), true);
    else if (suits(layout, thread, thread->decided.fallback_cpu))
        assign(layout, thread, thread->decided.fallback_cpu, true);
    else
        assign(layout, thread, planned_cpu(layout, thread, bound_cpus(layout, thread)), true);
}

/* A thread that we do not pin is on the engine's pin, or is assumed to be where the plan says. */
static void assign_without_pin(struct layout *layout, struct thread *thread) {
    const struct engine_affinity *affinity = &thread->affinity;
    if (thread_pinned_by_engine(thread)) {
        thread->decided.displaced =
            should_pin(layout, thread) && cpu_is_taken(layout, affinity->pin);
        if (!thread->decided.displaced)
            assign(layout, thread, affinity->pin, false);
        return;
    }
    const struct cpuset *within =
        affinity->chosen ? &affinity->original_mask : bound_cpus(layout, thread);
    int cpu = planned_cpu(layout, thread, within);
    assign(layout, thread, cpu < 0 && affinity->chosen ? cpuset_next(within, 0) : cpu, false);
}

/* The host that we moved onto the core where the engine has pinned this worker, or NULL. */
static const struct thread *displacing_host(const struct layout *layout, struct thread *threads,
                                            const struct thread *worker) {
    if (!cpuset_has(&layout->used_cores, worker->affinity.pin))
        return NULL;
    threads_each (host, threads)
        if (is_host(host) && host->decided.pin && host->decided.cpu != host->affinity.pin &&
            machine_same_core(layout->machine, host->decided.cpu, worker->affinity.pin))
            return host;
    return NULL;
}

/* Workers keep the engine's pins. If a host was moved onto a worker's core, the two swap cores. */
static void keep_engine_pins(struct layout *layout, struct thread *threads) {
    threads_each (thread, threads) {
        if (thread->decided.role != ROLE_WORKER || !thread_pinned_by_engine(thread) ||
            thread->decided.cpu >= 0 || should_pin(layout, thread))
            continue;
        thread->decided.displaced = displacing_host(layout, threads, thread);
        if (!thread->decided.displaced)
            assign(layout, thread, thread->affinity.pin, false);
    }
    threads_each (thread, threads) {
        if (is_host(thread) || !thread->decided.displaced || !may_move(thread))
            continue;
        const struct thread *host = displacing_host(layout, threads, thread);
        int vacated = host ? host->affinity.pin : -1;
        assign(layout, thread,
               suits(layout, thread, vacated)
                   ? vacated
                   : planned_cpu(layout, thread, bound_cpus(layout, thread)),
               true);
        thread->decided.displaced = !thread->decided.pin;
    }
}

static bool lacks_cpu(const struct thread *thread, enum role role) {
    const struct decided *decided = &thread->decided;
    return decided->role == role && decided->cpu < 0 && !decided->displaced &&
           assign_needs_core(thread);
}

static void assign_pinned_hosts(struct layout *layout, struct thread *threads) {
    threads_each (thread, threads)
        if (lacks_cpu(thread, ROLE_HOST) && should_pin(layout, thread))
            pin_thread(layout, thread);
    threads_each (thread, threads)
        if (lacks_cpu(thread, ROLE_HOST) && thread_pinned_by_engine(thread))
            assign_without_pin(layout, thread);
}

static bool may_stay(struct layout *layout, const struct thread *worker) {
    int cpu = worker->decided.previous_cpu;
    if (!cpuset_has(&layout->plan->worker_set, cpu) || worker->decided.fallback_cpu >= 0)
        return false;
    return layout->settings->workers.mode == MODE_GIVEN ? !cpu_is_taken(layout, cpu)
                                                        : suits(layout, worker, cpu);
}

/* A worker stays on its core, and so keeps its cache, when other workers start and end. */
static void pin_workers(struct layout *layout, struct thread *threads) {
    threads_each (thread, threads)
        if (lacks_cpu(thread, ROLE_WORKER) && should_pin(layout, thread) &&
            may_stay(layout, thread))
            assign(layout, thread, thread->decided.previous_cpu, true);
    threads_each (thread, threads)
        if (lacks_cpu(thread, ROLE_WORKER) && should_pin(layout, thread))
            pin_thread(layout, thread);
}

static void assign_rest(struct layout *layout, struct thread *threads, enum role role) {
    threads_each (thread, threads)
        if (lacks_cpu(thread, role))
            assign_without_pin(layout, thread);
}

/* A host of a GPU that has given way stays where it is, if that is as good as its planned CPU. It
 * would only meet the same rival there again, and stall every rank that waits for it. */
static bool keeps_fallback(const struct layout *layout, const struct thread *thread) {
    const struct plan *plan = layout->plan;
    const struct cpu *cpus = layout->machine->cpus;
    int cpu = thread->decided.fallback_cpu, planned = plan->hosts.cpus[0];
    return thread->seen.launched && cpu >= 0 && cpus[cpu].class <= cpus[planned].class &&
           cpus[cpu].node == cpus[planned].node;
}

static void begin(struct layout *layout, struct thread *threads) {
    cpuset_clear(&layout->hosts);
    cpuset_clear(&layout->workers);
    cpuset_clear(&layout->used_cores);
    layout->host_count = layout->worker_count = 0;
    layout->bound_to_nodes = layout->has_busy_pin = false;
    threads_each (thread, threads) {
        struct decided *decided = &thread->decided;
        const struct starvation *starvation = &thread->history.starvation;
        decided->previous_cpu = decided->pin ? decided->cpu : -1;
        decided->cpu = -1;
        decided->pin = decided->displaced = false;
        if (starvation->dropped || (!starvation->drops && !keeps_fallback(layout, thread)))
            decided->fallback_cpu = starvation->dropped ? thread->seen.last_cpu : -1;
        layout->host_count += is_host(thread);
        layout->worker_count += !is_host(thread) && assign_needs_core(thread);
        if (thread->seen.rule == RULE_KEEP && assign_needs_core(thread) &&
            thread_pinned_by_engine(thread))
            assign(layout, thread, thread->affinity.pin, false);
    }
}

/* Threads with a fixed CPU are assigned first, so that the others avoid their cores. */
void assign_cpus(struct layout *layout, struct thread *threads) {
    begin(layout, threads);
    assign_pinned_hosts(layout, threads);
    keep_engine_pins(layout, threads);
    assign_rest(layout, threads, ROLE_HOST);
    pin_workers(layout, threads);
    assign_rest(layout, threads, ROLE_WORKER);
    spare_find(&layout->spare, layout->machine, &layout->settings->aux, &layout->plan->usable,
               &layout->hosts, &layout->workers, &layout->plan->rival_hosts);
}
