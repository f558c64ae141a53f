#include "plan/cpus/share.h"

#include "plan/base/mem.h"

const struct gpu *share_gpu(const struct machine *machine, struct replica replica) {
    if (!machine->visible_count)
        return NULL;
    return &machine->gpus[machine->visible[replica.index % machine->visible_count]];
}

static int by_place(const void *left, const void *right, const void *context) {
    const struct cpu *cpus = context;
    const struct cpu *a = &cpus[*(const uint16_t *)left], *b = &cpus[*(const uint16_t *)right];
    if (a->class != b->class)
        return (int)a->class - (int)b->class;
    if (a->node != b->node)
        return a->node - b->node;
    return a->l3 != b->l3 ? a->l3 - b->l3 : a->core - b->core;
}

/* The allowed cores whose lowest CPU is in `within`. `seen` is scratch. */
static int list_cores(struct cpulist *cores, const struct machine *machine,
                      const struct cpuset *within, struct cpuset *seen) {
    cores->count = 0;
    cpuset_clear(seen);
    cpuset_each (cpu, &machine->allowed) {
        int core = machine->cpus[cpu].core;
        if (cpuset_has(within, core) && !cpuset_has(seen, core)) {
            cpuset_add(seen, core);
            cpulist_add(cores, core);
        }
    }
    return cores->count;
}

/* Of `cores` cores that are given to `replicas` in turn, how many go to those before `index`. */
static int given_before(int cores, int index, int replicas) {
    int rest = cores % replicas;
    return cores / replicas * index + (rest < index ? rest : index);
}

/* Each class is cut into runs of adjacent cores, so that every replica gets its part of the
 * fast cores. */
static void cut(struct cpuset *share, const struct machine *machine, struct cpulist *cores,
                struct replica part) {
    mem_sort(cores->cpus, (size_t)cores->count, sizeof *cores->cpus, by_place, machine->cpus);
    cpuset_clear(share);
    for (int start = 0, end = 0; start < cores->count; start = end) {
        enum cpu_class class = machine->cpus[cores->cpus[start]].class;
        while (end < cores->count && machine->cpus[cores->cpus[end]].class == class)
            end++;
        int from =
            given_before(end, part.index, part.count) - given_before(start, part.index, part.count);
        int to = given_before(end, part.index + 1, part.count) -
                 given_before(start, part.index + 1, part.count);
        for (int i = start + from; i < start + to; i++)
            machine_add_core(machine, share, cores->cpus[i]);
    }
    cpuset_and(share, &machine->allowed);
}

/* Whether the launcher seems to have given each replica GPUs of its own. Such a replica cannot know
 * where the others are, so it allows for every GPU, and leaves room for all the replicas. */
static bool sees_a_part(const struct machine *machine, int replicas) {
    int of_vendor = 0;
    for (int i = 0; i < machine->gpu_count; i++)
        of_vendor += machine->gpus[i].vendor == machine->gpus[machine->visible[0]].vendor;
    return machine->visible_count < replicas && machine->visible_count < of_vendor;
}

/* The replica's place among those whose GPUs have the CPUs `near` them. */
static struct replica among_neighbours(const struct machine *machine, const struct cpuset *near,
                                       struct replica replica) {
    if (sees_a_part(machine, replica.count))
        return replica;
    struct replica part = {0, 0};
    for (struct replica other = {0, replica.count}; other.index < replica.count; other.index++) {
        bool neighbour = cpuset_equal(near, &share_gpu(machine, other)->near);
        part.index += neighbour && other.index < replica.index;
        part.count += neighbour;
    }
    return part;
}

/* Whether each GPU has enough CPUs near it, and any two such sets are equal or disjoint. */
static bool all_fit_near_gpus(const struct machine *machine, struct replica replica,
                              struct cpulist *cores, struct cpuset *scratch) {
    if (!machine->visible_count)
        return false;
    bool all = sees_a_part(machine, replica.count);
    const struct gpu *own = share_gpu(machine, replica);
    for (int i = 0; i < (all ? machine->gpu_count : machine->visible_count); i++) {
        const struct gpu *gpu = &machine->gpus[all ? i : machine->visible[i]];
        if (gpu->vendor != own->vendor)
            continue;
        if (list_cores(cores, machine, &gpu->near, scratch) <
            among_neighbours(machine, &gpu->near, replica).count)
            return false;
        for (const struct gpu *other = machine->gpus; other < machine->gpus + machine->gpu_count;
             other++)
            if (cpuset_meets(&gpu->near, &other->near) && !cpuset_equal(&gpu->near, &other->near))
                return false;
    }
    return true;
}

bool share_find(struct cpuset *share, const struct machine *machine, struct replica replica,
                struct cpulist *cores) {
    const struct cpuset *within = &machine->online;
    if (all_fit_near_gpus(machine, replica, cores, share)) {
        within = &share_gpu(machine, replica)->near;
        replica = among_neighbours(machine, within, replica);
    }
    if (replica.count < 1 || list_cores(cores, machine, within, share) < replica.count)
        return false;
    cut(share, machine, cores, replica);
    return true;
}

bool share_gpus_are_rivals(const struct gpu *a, const struct gpu *b) {
    return a != b && a->vendor == b->vendor && !a->integrated && !b->integrated;
}

bool share_find_for_gpu(struct cpuset *share, const struct machine *machine, const struct gpu *gpu,
                        struct cpulist *cores) {
    struct replica of_all = {0, 1}, of_near = {0, 1};
    for (const struct gpu *other = machine->gpus; other < machine->gpus + machine->gpu_count;
         other++) {
        bool is_rival = share_gpus_are_rivals(gpu, other);
        bool is_near = is_rival && cpuset_equal(&gpu->near, &other->near);
        of_all.count += is_rival;
        of_all.index += is_rival && other < gpu;
        of_near.count += is_near;
        of_near.index += is_near && other < gpu;
    }
    bool fits_near = list_cores(cores, machine, &gpu->near, share) >= of_near.count;
    if (of_all.count == 1 ||
        (!fits_near && list_cores(cores, machine, &machine->online, share) < of_all.count))
        return false;
    cut(share, machine, cores, fits_near ? of_near : of_all);
    return true;
}
