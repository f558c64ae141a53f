/* Cores, caches, packages and NUMA nodes. */
#include "plan/machine/machine.h"

#include "plan/base/mem.h"

/* POWER has 8 threads to a core; a longer sibling list is garbage. */
enum { SIBLING_LIMIT = 16, CACHE_INDEX_LIMIT = 8 };

static bool plausible_core(const struct cpuset *siblings, int cpu) {
    return cpuset_has(siblings, cpu) && cpuset_count(siblings) <= SIBLING_LIMIT;
}

static bool read_siblings(struct source *source, struct cpuset *siblings, int cpu) {
    source_cpus(source, siblings, CPU_DIR "/cpu%d/topology/thread_siblings_list", cpu);
    if (!plausible_core(siblings, cpu))
        source_cpus(source, siblings, CPU_DIR "/cpu%d/topology/core_cpus_list", cpu);
    if (!plausible_core(siblings, cpu))
        source_mask(source, siblings, CPU_DIR "/cpu%d/topology/thread_siblings", cpu);
    return plausible_core(siblings, cpu);
}

static void join_cores(struct cpu *cpus, int a, int b) {
    if (cpus[a].core == cpus[b].core)
        return;
    int low = cpus[a].core < cpus[b].core ? a : b, high = a + b - low, at = high;
    do {
        cpus[at].core = cpus[low].core;
        at = cpus[at].sibling;
    } while (at != high);
    int after_high = cpus[high].sibling;
    cpus[high].sibling = cpus[low].sibling;
    cpus[low].sibling = after_high;
}

/* Where two lists disagree, any claim that CPUs share a core is believed: that is the cautious
 * side. */
static void read_cores(struct machine *machine, struct source *source) {
    struct cpuset *siblings = &machine->scratch[0];
    cpuset_each (cpu, &machine->online) {
        machine->cpus[cpu].core_known = read_siblings(source, siblings, cpu);
        if (!machine->cpus[cpu].core_known) {
            machine->bad_files += cpuset_has(&machine->allowed, cpu);
            continue;
        }
        cpuset_and(siblings, &machine->online);
        cpuset_each (other, siblings)
            join_cores(machine->cpus, cpu, other);
    }
    /* With no topology at all, as in gVisor, count each CPU as a core. Otherwise the plan would
     * have no workers. */
    machine->cores_guessed = true;
    cpuset_each (cpu, &machine->online)
        machine->cores_guessed &= !machine->cpus[cpu].core_known;
    cpuset_each (cpu, &machine->online)
        machine->cpus[cpu].core_known |= machine->cores_guessed;
}

static bool read_l3(struct source *source, struct cpuset *shared, int cpu) {
    /* Index 3 is the usual place, and may come without a level in a trimmed tree. */
    for (int i = 0; i < CACHE_INDEX_LIMIT; i++) {
        int index = (3 + i) % CACHE_INDEX_LIMIT;
        int64_t level = source_number(source, CPU_DIR "/cpu%d/cache/index%d/level", cpu, index);
        if ((level == 3 || (level < 0 && index == 3)) &&
            (source_cpus(source, shared, CPU_DIR "/cpu%d/cache/index%d/shared_cpu_list", cpu,
                         index) ||
             source_mask(source, shared, CPU_DIR "/cpu%d/cache/index%d/shared_cpu_map", cpu,
                         index)))
            return cpuset_has(shared, cpu);
    }
    return false;
}

static void read_caches(struct machine *machine, struct source *source) {
    struct cpuset *shared = &machine->scratch[0];
    cpuset_each (cpu, &machine->online) {
        if (machine->cpus[cpu].l3 >= 0 || !read_l3(source, shared, cpu))
            continue;
        cpuset_and(shared, &machine->online);
        cpuset_each (other, shared)
            machine->cpus[other].l3 = cpu;
    }
}

/* Package ids are arbitrary numbers (ACPI table offsets on ARM), so a package takes the name of its
 * lowest CPU. POWER gives -1 for every id, and has the list alone. */
static void read_packages(struct machine *machine, struct source *source) {
    struct cpuset *firsts = &machine->scratch[0], *members = &machine->scratch[1];
    int64_t *ids = mem_alloc(CPU_LIMIT * sizeof *ids);
    cpuset_clear(firsts);
    cpuset_each (cpu, &machine->online) {
        int *package = &machine->cpus[cpu].package;
        int64_t id = source_number(source, CPU_DIR "/cpu%d/topology/physical_package_id", cpu);
        if (id < 0 || !ids) {
            source_cpus(source, members, CPU_DIR "/cpu%d/topology/core_siblings_list", cpu);
            cpuset_and(members, &machine->online);
            *package = cpuset_next(members, 0);
            continue;
        }
        ids[cpu] = id;
        cpuset_add(firsts, cpu);
        for (*package = cpuset_next(firsts, 0); ids[*package] != id;)
            *package = cpuset_next(firsts, *package + 1);
        if (*package != cpu)
            cpuset_remove(firsts, cpu);
    }
    mem_free(ids, CPU_LIMIT * sizeof *ids);
}

/* Until read_domains ends, `domain` is a link in a union-find forest over the CPUs. */
static int find_domain(struct cpu *cpus, int cpu) {
    while (cpus[cpu].domain != cpu)
        cpu = cpus[cpu].domain = cpus[cpus[cpu].domain].domain;
    return cpu;
}

static void join_domains(struct cpu *cpus, int a, int b) {
    a = find_domain(cpus, a);
    b = find_domain(cpus, b);
    cpus[a < b ? b : a].domain = a < b ? a : b;
}

static bool read_nodes(struct machine *machine, struct source *source) {
    struct cpuset *nodes = &machine->scratch[0], *members = &machine->scratch[1];
    bool any = false;
    source_numbered(source, nodes, NODE_DIR, "node");
    machine->node_count = cpuset_count(nodes);
    cpuset_each (node, nodes) {
        if (!source_cpus(source, members, NODE_DIR "/node%d/cpulist", node))
            source_mask(source, members, NODE_DIR "/node%d/cpumap", node);
        cpuset_and(members, &machine->online);
        int first = cpuset_next(members, 0);
        cpuset_each (cpu, members) {
            machine->cpus[cpu].node = node;
            join_domains(machine->cpus, first, cpu);
            any = true;
        }
    }
    return any;
}

static void read_domains(struct machine *machine, struct source *source) {
    bool has_nodes = read_nodes(machine, source);
    int first = cpuset_next(&machine->online, 0), first_lost = -1;
    cpuset_each (cpu, &machine->online) {
        int partner = has_nodes ? machine->cpus[cpu].package : first;
        if (partner < 0 && machine->cpus[cpu].node < 0)
            partner = first_lost = first_lost < 0 ? cpu : first_lost;
        if (partner >= 0)
            join_domains(machine->cpus, partner, cpu);
    }
    cpuset_each (cpu, &machine->online)
        machine->cpus[cpu].domain = find_domain(machine->cpus, cpu);
}

void topology_read(struct machine *machine, struct source *source) {
    cpuset_each (cpu, &machine->online)
        machine->cpus[cpu] =
            (struct cpu){.core = cpu, .sibling = cpu, .domain = cpu, .node = -1, .l3 = -1};
    read_cores(machine, source);
    read_caches(machine, source);
    read_packages(machine, source);
    read_domains(machine, source);
}
