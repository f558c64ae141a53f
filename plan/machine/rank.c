/* Which cores of a class are the better ones. */
#include "plan/base/clock.h"
#include "plan/machine/machine.h"

/* Each CPPC read may be a round trip to the firmware. */
#define CPPC_TIME_LIMIT (200 * NS_PER_MS)

enum measure { BY_PREFCORE, BY_CPPC, BY_CAPACITY, BY_FREQUENCY, MEASURE_COUNT };

static int64_t read_measure(const struct machine *machine, struct source *source,
                            enum measure measure, int cpu, int64_t deadline) {
    switch (measure) {
    case BY_PREFCORE:
        return source_number(source, CPU_DIR "/cpu%d/cpufreq/amd_pstate_prefcore_ranking", cpu);
    case BY_CPPC:
        return clock_now() > deadline
                   ? -1
                   : source_number(source, CPU_DIR "/cpu%d/acpi_cppc/highest_perf", cpu);
    case BY_CAPACITY:
        return machine->cpus[cpu].capacity;
    default:
        return machine->cpus[cpu].frequency;
    }
}

static void set_rank(struct machine *machine, int cpu, int64_t rank) {
    int at = cpu;
    do {
        machine->cpus[at].rank = rank;
        at = machine->cpus[at].sibling;
    } while (at != cpu);
}

/* Ranks `cores`, a CPU of each, unless the measure is flat, zero or incomplete. */
static bool rank_by(struct machine *machine, struct source *source, const struct cpuset *cores,
                    enum measure measure, int64_t deadline) {
    bool varies = false;
    int64_t previous = 0;
    cpuset_each (cpu, cores) {
        int64_t value = read_measure(machine, source, measure, cpu, deadline);
        if (value <= 0)
            return false;
        varies |= previous && value != previous;
        previous = value;
        set_rank(machine, cpu, value);
    }
    return varies;
}

static void collect_cores(struct machine *machine, struct cpuset *cores, enum cpu_class class) {
    struct cpuset *seen = &machine->scratch[1];
    cpuset_clear(cores);
    cpuset_clear(seen);
    cpuset_each (cpu, &machine->allowed) {
        const struct cpu *it = &machine->cpus[cpu];
        if (it->class == class && it->core_known && !cpuset_has(seen, it->core)) {
            cpuset_add(cores, cpu);
            cpuset_add(seen, it->core);
        }
    }
}

void rank_read(struct machine *machine, struct source *source) {
    static const char *const names[MEASURE_COUNT] = {
        "amd_pstate_prefcore_ranking", "acpi_cppc/highest_perf", "cpu_capacity", "top frequency"};
    struct cpuset *cores = &machine->scratch[0];
    int64_t deadline = clock_now() + CPPC_TIME_LIMIT;
    for (enum cpu_class which = 0; which < CLASS_COUNT; which++) {
        collect_cores(machine, cores, which);
        int measure = cpuset_count(cores) > 1 ? 0 : MEASURE_COUNT;
        while (measure < MEASURE_COUNT &&
               !rank_by(machine, source, cores, (enum measure)measure, deadline))
            measure++;
        machine->rank_source[which] = measure < MEASURE_COUNT ? names[measure] : NULL;
        if (measure == MEASURE_COUNT)
            cpuset_each (cpu, cores)
                set_rank(machine, cpu, 0);
    }
    machine->ranked = true;
}
