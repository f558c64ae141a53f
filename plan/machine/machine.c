#include "plan/machine/machine.h"

void machine_add_core(const struct machine *machine, struct cpuset *set, int cpu) {
    cpuset_add(set, cpu);
    if (!cpuset_has(&machine->online, cpu))
        return;
    for (int other = machine->cpus[cpu].sibling; other != cpu; other = machine->cpus[other].sibling)
        cpuset_add(set, other);
}

void machine_drop_lowpower(const struct machine *machine, struct cpuset *set) {
    bool other = false;
    cpuset_each (cpu, set)
        other |= machine->cpus[cpu].class != CLASS_LOWPOWER;
    cpuset_each (cpu, set)
        if (other && machine->cpus[cpu].class == CLASS_LOWPOWER)
            cpuset_remove(set, cpu);
}

void machine_cores_of(const struct machine *machine, const struct cpuset *cpus,
                      struct cpuset *cores) {
    cpuset_clear(cores);
    cpuset_each (cpu, cpus)
        cpuset_add(cores, cpuset_has(&machine->online, cpu) ? machine->cpus[cpu].core : cpu);
}

int machine_core_count(const struct machine *machine) {
    int count = 0;
    cpuset_each (cpu, &machine->online)
        count += machine->cpus[cpu].core == cpu;
    return count;
}

bool machine_same_core(const struct machine *machine, int a, int b) {
    return cpuset_has(&machine->online, a) && cpuset_has(&machine->online, b) &&
           machine->cpus[a].core == machine->cpus[b].core;
}

const char *machine_class_name(enum cpu_class class) {
    static const char *const names[CLASS_COUNT] = {"performance", "efficiency", "lowpower"};
    return names[class];
}

const char *machine_vendor_name(enum gpu_vendor vendor) {
    static const char *const names[VENDOR_COUNT] = {"NVIDIA", "AMD", "Intel"};
    return names[vendor];
}
