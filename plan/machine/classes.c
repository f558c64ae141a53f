/* Which cores are performance, efficiency and low-power cores. All online CPUs are compared, so
 * that a container on efficiency cores sees them for what they are. */
#include "plan/machine/machine.h"

enum { FULL_CAPACITY = 1024 }; /* the kernel scales the largest to this */

static void read_speeds(struct machine *machine, struct source *source) {
    cpuset_each (cpu, &machine->online) {
        struct cpu *it = &machine->cpus[cpu];
        it->capacity = source_number(source, CPU_DIR "/cpu%d/cpu_capacity", cpu);
        it->frequency = source_number(source, CPU_DIR "/cpu%d/cpufreq/cpuinfo_max_freq", cpu);
        /* cpuN/cpufreq is a link, which a copied tree may have lost. */
        if (it->frequency < 0)
            it->frequency =
                source_number(source, CPU_DIR "/cpufreq/policy%d/cpuinfo_max_freq", cpu);
    }
}

/* The capacity under which a core is an efficiency core; 0 if the capacities tell nothing. */
static int64_t capacity_divide(const struct machine *machine) {
    int64_t largest = 0, smallest = INT64_MAX;
    cpuset_each (cpu, &machine->online) {
        int64_t capacity = machine->cpus[cpu].capacity;
        largest = capacity > largest ? capacity : largest;
        smallest = capacity > 0 && capacity < smallest ? capacity : smallest;
    }
    int64_t divide = largest - largest / 10;
    return smallest < divide ? divide : 0;
}

/* The lowest top frequency above the first wide gap. Favoured cores are some 5% faster than their
 * class, and classes are over 20% apart. */
static int64_t frequency_divide(const struct machine *machine) {
    int64_t floor = 0;
    cpuset_each (cpu, &machine->online)
        floor = machine->cpus[cpu].frequency > floor ? machine->cpus[cpu].frequency : floor;
    for (int64_t previous = 0; previous != floor;) {
        previous = floor;
        cpuset_each (cpu, &machine->online) {
            int64_t frequency = machine->cpus[cpu].frequency;
            if (frequency < floor && frequency >= previous - previous / 7)
                floor = frequency;
        }
    }
    return floor;
}

static void classify_by_speed(struct machine *machine) {
    int64_t capacity = capacity_divide(machine), frequency = frequency_divide(machine);
    cpuset_each (cpu, &machine->online) {
        struct cpu *it = &machine->cpus[cpu];
        bool slow = capacity && it->capacity > 0 ? it->capacity < capacity
                                                 : it->frequency > 0 && it->frequency < frequency;
        it->class = slow ? CLASS_EFFICIENCY : CLASS_PERFORMANCE;
    }
}

/* ARM's in-order designs, by implementer and part in the main ID register. Where that cannot be
 * read, a core of under half the largest capacity is taken for one. */
static bool is_little(const struct machine *machine, struct source *source, int cpu) {
    static const char *const designs[] = {"*41??c07?", "*41??d03?", "*41??d04?",
                                          "*41??d05?", "*41??d46?", "*41??d80?",  /* A7 to A520 */
                                          "*51??801?", "*51??803?", "*51??805?"}; /* Kryo Silver */
    const char *id = source_read(source, CPU_DIR "/cpu%d/regs/identification/midr_el1", cpu);
    for (size_t i = 0; id && i < COUNT_OF(designs); i++)
        if (text_glob(designs[i], id))
            return true;
    int64_t capacity = machine->cpus[cpu].capacity;
    return !id && capacity > 0 && capacity < FULL_CAPACITY / 2;
}

static void find_little_cores(struct machine *machine, struct source *source) {
    cpuset_each (cpu, &machine->online) {
        if (machine->cpus[cpu].class == CLASS_EFFICIENCY && is_little(machine, source, cpu)) {
            machine->cpus[cpu].class = CLASS_LOWPOWER;
            machine->has_little_cores = true;
        }
    }
}

/* False if there are no such lists, which only Intel's hybrid processors have. */
static bool classify_by_lists(struct machine *machine, struct source *source) {
    static const char *const units[CLASS_COUNT] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
    struct cpuset *listed = &machine->scratch[0];
    bool any = false;
    for (enum cpu_class which = 0; which < CLASS_COUNT; which++) {
        if (!source_cpus(source, listed, "sys/devices/%s/cpus", units[which]))
            source_cpus(source, listed, "sys/bus/event_source/devices/%s/cpus", units[which]);
        cpuset_and(listed, &machine->online);
        cpuset_each (cpu, listed)
            machine->cpus[cpu].class = which;
        any |= !cpuset_empty(listed);
    }
    return any;
}

/* Meteor Lake's two low-power cores are listed as cpu_atom, and differ in having no L3. Lunar
 * Lake's only efficiency cores have none either, but are full-speed cores, and stay what
 * they are. */
static void find_lowpower(struct machine *machine) {
    bool some_cached = false;
    cpuset_each (cpu, &machine->online)
        some_cached |= machine->cpus[cpu].class == CLASS_EFFICIENCY && machine->cpus[cpu].l3 >= 0;
    cpuset_each (cpu, &machine->online)
        if (some_cached && machine->cpus[cpu].class == CLASS_EFFICIENCY &&
            machine->cpus[cpu].l3 < 0)
            machine->cpus[cpu].class = CLASS_LOWPOWER;
}

void classes_read(struct machine *machine, struct source *source) {
    read_speeds(machine, source);
    classify_by_speed(machine);
    if (!classify_by_lists(machine, source))
        find_little_cores(machine, source);
    find_lowpower(machine);
    /* A core has one class: the worst that any of its CPUs was given. */
    struct cpu *cpus = machine->cpus;
    cpuset_each (cpu, &machine->online)
        if (cpus[cpu].class > cpus[cpus[cpu].core].class)
            cpus[cpus[cpu].core].class = cpus[cpu].class;
    cpuset_each (cpu, &machine->online)
        cpus[cpu].class = cpus[cpus[cpu].core].class;
}
