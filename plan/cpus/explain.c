/* The plan's reasons, in words. */
#include "plan/cpus/plan.h"

static void explain_host(struct text *why, const struct plan *plan, const struct machine *machine,
                         int cpu) {
    enum cpu_class class = machine->cpus[cpu].class;
    if (machine->rank_source[class])
        text_add(why, "best %s core by %s", machine_class_name(class), machine->rank_source[class]);
    else
        text_add(why, "first of the equal %s cores", machine_class_name(class));
    if (plan->gpu && cpuset_has(&plan->gpu->near, cpu) &&
        !cpuset_within(&machine->allowed, &plan->gpu->near))
        text_add(why, ", near the GPU");
    if (!cpuset_empty(&plan->rival_hosts) && cpuset_has(&plan->gpu_share, cpu))
        text_add(why, ", in this GPU's share");
    if (!cpuset_empty(&plan->interrupt_cores) && !cpuset_has(&plan->interrupt_cores, cpu))
        text_add(why, ", clear of the GPU's interrupts");
}

static void explain_worker(struct text *why, const struct machine *machine, int cpu) {
    enum cpu_class class = machine->cpus[cpu].class;
    text_add(why, "one to a core, on %s cores", machine_class_name(class));
    if (machine->rank_source[class])
        text_add(why, " in order of %s", machine->rank_source[class]);
}

static bool core_meets(const struct machine *machine, int cpu, const struct cpuset *set) {
    struct cpuset core = {0};
    machine_add_core(machine, &core, cpu);
    return cpuset_meets(&core, set);
}

static const char *explain_idle(const struct plan *plan, const struct machine *machine,
                                const struct settings *settings, int cpu) {
    static const char *const reasons[] = {
        [UNUSED_UNLISTED] = "its core has no worker",
        [UNUSED_PACKAGE] = "outside the host's package",
        [UNUSED_NODE] = "its node is not in PLACE_NODES",
        [UNUSED_HALF] = "only half of the efficiency cores get workers",
        [UNUSED_LOWPOWER] = "a low-power core, too slow for a worker",
        [UNUSED_INTERRUPTS] = "its core serves the GPU's interrupts",
        [UNUSED_LAST] = "the last core, kept free for helpers",
        [UNUSED_QUOTA] = "the cgroup's CPU quota allows no more workers",
        [UNUSED_COUNT] = "past PLACE_WORKER_COUNT",
    };
    bool spare = cpuset_has(&plan->spare, cpu);
    if (!cpuset_has(&plan->usable, cpu))
        return "outside this replica's share";
    if (spare && settings->aux.mode == MODE_GIVEN)
        return "named by PLACE_AUX_CPUS";
    if (!machine->cpus[cpu].core_known)
        return "its core is unknown";
    if (core_meets(machine, cpu, &plan->worker_set))
        return "SMT sibling of a worker";
    if (!spare && cpuset_has(&machine->isolated, cpu))
        return "isolated, so it cannot be in a mask of several CPUs";
    if (!spare && settings->aux.mode == MODE_GIVEN)
        return "not in PLACE_AUX_CPUS";
    if (!spare && cpuset_has(&plan->rival_hosts, cpu))
        return "kept free for the host of another GPU";
    if (core_meets(machine, cpu, &plan->host_set))
        return "SMT sibling of the host";
    return reasons[plan->unused_reason[machine->cpus[cpu].core]];
}

void plan_explain(struct text *why, const struct plan *plan, const struct machine *machine,
                  const struct settings *settings, int cpu) {
    bool host = cpuset_has(&plan->host_set, cpu);
    const struct cpus_setting *setting = host ? &settings->host : &settings->workers;
    if (!host && !cpuset_has(&plan->worker_set, cpu))
        text_add(why, "%s", explain_idle(plan, machine, settings, cpu));
    else if (setting->mode == MODE_GIVEN && cpuset_has(&setting->set, cpu))
        text_add(why, "named by %s", host ? "PLACE_HOST_CPUS" : "PLACE_WORKER_CPUS");
    else if (host)
        explain_host(why, plan, machine, cpu);
    else
        explain_worker(why, machine, cpu);
}
