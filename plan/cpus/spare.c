#include "plan/cpus/spare.h"

void spare_drop_isolated(struct cpuset *mask, const struct machine *machine) {
    if (cpuset_within(mask, &machine->isolated))
        cpuset_only(mask, cpuset_next(mask, 0));
    else
        cpuset_minus(mask, &machine->isolated);
}

static bool beside_worker(const struct machine *machine, const struct cpuset *workers, int cpu) {
    int other = machine->cpus[cpu].sibling;
    while (other != cpu && !cpuset_has(workers, other))
        other = machine->cpus[other].sibling;
    return other != cpu;
}

void spare_find(struct cpuset *spare, const struct machine *machine, const struct cpus_setting *aux,
                const struct cpuset *usable, const struct cpuset *hosts,
                const struct cpuset *workers, const struct cpuset *rival_hosts) {
    *spare = *usable;
    cpuset_minus(spare, hosts);
    cpuset_minus(spare, workers);
    if (aux->mode == MODE_GIVEN) {
        cpuset_and(spare, &aux->set);
    } else {
        cpuset_each (cpu, spare)
            if (!machine->cpus[cpu].core_known || beside_worker(machine, workers, cpu))
                cpuset_remove(spare, cpu);
        machine_drop_lowpower(machine, spare);
        if (!cpuset_within(spare, rival_hosts))
            cpuset_minus(spare, rival_hosts);
    }
    spare_drop_isolated(spare, machine);
}

const char *spare_advice(const struct cpus_setting *aux, bool fewer_workers) {
    if (aux->mode == MODE_GIVEN)
        return "no spare CPU: the host and workers are on every CPU of PLACE_AUX_CPUS, so helpers "
               "are not narrowed; list another";
    return fewer_workers ? "no spare CPU, so helpers run beside the host and the workers; one "
                           "worker fewer would free a CPU for them"
                         : "no spare CPU, so helpers run beside the threads that compute";
}
