#include "plan/cpus/shown.h"

/* Every pod on a node gets the same plan. Programs pin their workers to the CPUs that they are
 * shown, and would then all meet on the node's first few. So where only a quota has made the plan
 * small, each pod is shown another block of cores that are as good. */
void shown_choose(struct cpuset *shown, const struct plan *plan, const struct machine *machine,
                  const struct settings *settings, uint64_t pod) {
    cpuset_copy(shown, &plan->host_set);
    cpuset_or(shown, &plan->worker_set);
    if (!machine->quota || machine->gpu_count || settings->host.mode == MODE_GIVEN ||
        settings->workers.mode == MODE_GIVEN || settings->nodes_mode == NODES_GIVEN)
        return;
    enum cpu_class class = machine->cpus[plan->hosts.cpus[0]].class;
    int size = cpuset_count(shown), equals = 0;
    for (int i = 0; i < plan->cores.count; i++)
        equals += machine->cpus[plan->cores.cpus[i]].class == class;
    int blocks = size ? equals / size : 0;
    if (blocks < 2)
        return;
    int skip = (int)(pod % (uint64_t)blocks) * size;
    *shown = (struct cpuset){0};
    for (int i = 0; i < plan->cores.count && cpuset_count(shown) < size; i++)
        if (machine->cpus[plan->cores.cpus[i]].class == class && skip-- <= 0)
            cpuset_add(shown, plan->cores.cpus[i]);
}
