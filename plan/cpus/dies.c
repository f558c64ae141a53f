#include "plan/cpus/dies.h"

#include <string.h>

bool dies_should_spread(const struct cpulist *cores, const struct machine *machine, int host) {
    struct cpuset dies = {0};
    for (int i = 0; i < cores->count; i++) {
        const struct cpu *it = &machine->cpus[cores->cpus[i]];
        if (it->domain == machine->cpus[host].domain && it->class == CLASS_PERFORMANCE)
            cpuset_add(&dies, it->l3);
    }
    return cpuset_count(&dies) > 2;
}

/* Moves the CPU at `from` forward to `to`, and keeps the order of the others. */
static void move_up(uint16_t *cpus, int from, int to) {
    uint16_t cpu = cpus[from];
    memmove(cpus + to + 1, cpus + to, (size_t)(from - to) * sizeof *cpus);
    cpus[to] = cpu;
}

static void pack(uint16_t *cpus, int count, const struct machine *machine, int die) {
    for (int done = 0; done < count; die = done < count ? machine->cpus[cpus[done]].l3 : die)
        for (int at = done; at < count; at++)
            if (machine->cpus[cpus[at]].l3 == die)
                move_up(cpus, at, done++);
}

/* Each pass takes one core of each die. The host's die has had its turn in the first. */
static void spread_out(uint16_t *cpus, int count, const struct machine *machine, int host) {
    struct cpuset had_turn = {0};
    cpuset_add(&had_turn, machine->cpus[host].l3);
    for (int done = 0; done < count; cpuset_clear(&had_turn)) {
        for (int at = done; at < count; at++) {
            int die = machine->cpus[cpus[at]].l3;
            bool is_hosts = machine_same_core(machine, cpus[at], host);
            if (is_hosts || !cpuset_has(&had_turn, die))
                move_up(cpus, at, done++);
            cpuset_add(&had_turn, die);
        }
    }
}

void dies_order(struct cpulist *cores, const struct machine *machine, int host, bool spread) {
    for (int start = 0, end = 0; start < cores->count; start = end) {
        const struct cpu *first = &machine->cpus[cores->cpus[start]];
        while (end < cores->count && machine->cpus[cores->cpus[end]].class == first->class &&
               machine->cpus[cores->cpus[end]].node == first->node)
            end++;
        if (spread)
            spread_out(cores->cpus + start, end - start, machine, host);
        else
            pack(cores->cpus + start, end - start, machine, machine->cpus[host].l3);
    }
}
