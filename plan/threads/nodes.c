#include "plan/threads/nodes.h"

static uint64_t node_bit(const struct machine *machine, int cpu) {
    int node = cpuset_has(&machine->online, cpu) ? machine->cpus[cpu].node : -1;
    return node < 0 ? 0 : UINT64_C(1) << node % 64;
}

/* A pin that the thread merely inherited was not meant for it. */
static uint64_t nodes_of_mask(const struct machine *machine,
                              const struct engine_affinity *affinity) {
    const struct cpuset *mask = &affinity->original_mask;
    uint64_t nodes = 0;
    if (cpuset_within(&machine->allowed, mask) || (!affinity->chosen && cpuset_single(mask) >= 0))
        return 0;
    cpuset_each (cpu, mask)
        nodes |= node_bit(machine, cpu);
    return nodes;
}

bool nodes_bound_cpus(struct cpuset *cpus, const struct machine *machine,
                      const struct thread *thread) {
    if (machine->node_count < 2)
        return false;
    uint64_t by_mask = nodes_of_mask(machine, &thread->affinity);
    uint64_t by_memory = thread->seen.memory_nodes;
    uint64_t nodes = by_mask & by_memory ? by_mask & by_memory : by_mask ? by_mask : by_memory;
    if (!nodes)
        return false;
    cpuset_clear(cpus);
    cpuset_each (cpu, &machine->allowed)
        if (node_bit(machine, cpu) & nodes)
            cpuset_add(cpus, cpu);
    return !cpuset_empty(cpus) && !cpuset_equal(cpus, &machine->allowed);
}
