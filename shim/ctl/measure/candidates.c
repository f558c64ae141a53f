#include "shim/ctl/measure/candidates.h"

#include "plan/cpus/dies.h"

#include <string.h>

static bool is_in_hosts_socket(const struct machine *machine, const struct plan *plan, int cpu) {
    return machine->cpus[cpu].domain == machine->cpus[plan->hosts.cpus[0]].domain;
}

/* A CPU of each core in the host's socket, up to a class, in the plan's order and less the host's.
 */
static void list_cores(struct cpulist *list, const struct machine *machine, const struct plan *plan,
                       enum cpu_class slowest) {
    for (int i = 0; i < plan->cores.count; i++) {
        int cpu = plan->cores.cpus[i];
        if (machine->cpus[cpu].class <= slowest && is_in_hosts_socket(machine, plan, cpu) &&
            !machine_same_core(machine, cpu, plan->hosts.cpus[0]))
            cpulist_add(list, cpu);
    }
}

static void list_siblings(struct cpulist *list, const struct machine *machine,
                          const struct plan *plan) {
    *list = plan->workers;
    for (int i = 0; i <= plan->workers.count; i++) {
        int first = i < plan->workers.count ? plan->workers.cpus[i] : plan->hosts.cpus[0];
        for (int cpu = machine->cpus[first].sibling; cpu != first; cpu = machine->cpus[cpu].sibling)
            if (cpuset_has(&plan->usable, cpu))
                cpulist_add(list, cpu);
    }
}

static bool is_same_list(const struct cpulist *a, const struct cpulist *b) {
    return a->count == b->count && !memcmp(a->cpus, b->cpus, (size_t)a->count * sizeof *a->cpus);
}

static bool has_several_dies(const struct machine *machine, const struct plan *plan) {
    for (int i = 0; i < plan->workers.count; i++)
        if (machine->cpus[plan->workers.cpus[i]].l3 != machine->cpus[plan->hosts.cpus[0]].l3)
            return true;
    return false;
}

void candidates_survey(struct search_space *space, const struct machine *machine,
                       const struct plan *plan, int most_threads) {
    memset(space, 0, sizeof *space);
    int cpus = cpuset_count(&plan->usable);
    space->most_threads = most_threads && most_threads < cpus ? most_threads : cpus;
    space->advised_threads = plan->workers.count + 1;

    struct cpulist *lists = space->workers;
    list_cores(&lists[LAYOUT_EFFICIENCY], machine, plan, CLASS_EFFICIENCY);
    list_cores(&lists[LAYOUT_PERFORMANCE], machine, plan, CLASS_PERFORMANCE);
    if (lists[LAYOUT_EFFICIENCY].count == lists[LAYOUT_PERFORMANCE].count)
        lists[LAYOUT_EFFICIENCY].count = lists[LAYOUT_PERFORMANCE].count = 0;
    list_siblings(&lists[LAYOUT_SIBLINGS], machine, plan);
    for (int spread = 0; spread <= 1 && has_several_dies(machine, plan); spread++) {
        struct cpulist *list = &lists[spread ? LAYOUT_SPREAD : LAYOUT_PACKED];
        *list = plan->workers;
        dies_order(list, machine, plan->hosts.cpus[0], spread);
    }
    for (int layout = 0; layout < LAYOUT_COUNT; layout++)
        if (lists[layout].count && !is_same_list(&lists[layout], &plan->workers))
            space->room[layout] = lists[layout].count + 1;
    space->room[LAYOUT_UNPINNED] = cpus > 1 ? cpus : 0;
    space->room[LAYOUT_SLEEP] = space->room[LAYOUT_OWN_WAIT] = cpus;
    space->room[LAYOUT_ALL_SOCKETS] = plan->leaves_socket_idle ? plan->cores.count : 0;
}

static void add(struct candidates *all, const struct search_space *space, enum layout_kind layout,
                int threads) {
    threads = threads < space->most_threads ? threads : space->most_threads;
    all->list[all->count++] = (struct candidate){threads, layout};
}

struct candidates candidates_layouts(const struct search_space *space, int best_threads) {
    struct candidates all = {0};
    for (enum layout_kind layout = LAYOUT_UNPINNED; layout < LAYOUT_COUNT; layout++) {
        int room = space->room[layout];
        bool reorders = layout == LAYOUT_PACKED || layout == LAYOUT_SPREAD;
        if (room &&
            layout == LAYOUT_SLEEP) /* workers that sleep may pay where spinning ones lose */
            add(&all, space, layout, room);
        if (room && (layout == LAYOUT_UNPINNED || layout >= LAYOUT_SLEEP))
            add(&all, space, layout, best_threads);
        else if (room && reorders) /* the order matters only while some cores stay empty */
            add(&all, space, layout, best_threads && best_threads < room ? best_threads : room / 2);
        else if (room)
            add(&all, space, layout, room);
    }
    return all;
}

const char *candidates_layout_name(enum layout_kind layout) {
    static const char *const names[LAYOUT_COUNT] = {"",
                                                    "no pins",
                                                    "performance cores only",
                                                    "all efficiency cores",
                                                    "SMT siblings too",
                                                    "one die first",
                                                    "spread over dies",
                                                    "all sockets",
                                                    "idle workers sleep",
                                                    "its own waiting"};
    return names[layout];
}

const char *const *candidates_settings(const struct search_space *space,
                                       const struct candidate *candidate) {
    static char threads_buffer[32], workers_buffer[CPUSET_TEXT_SIZE];
    static const char *words[7];
    struct text threads = TEXT(threads_buffer), workers = TEXT(workers_buffer);
    enum layout_kind layout = candidate ? candidate->layout : LAYOUT_UNPINNED;
    bool pins = layout != LAYOUT_UNPINNED;
    if (candidate && candidate->threads)
        text_add(&threads, "PLACE_THREADS=%d", candidate->threads);
    else
        text_add(&threads, "PLACE_THREADS=%s", candidate ? "auto" : "off");
    text_add(&workers, "PLACE_WORKER_CPUS=");
    if (space->workers[layout].count)
        cpulist_format(&workers, &space->workers[layout]);
    else
        text_add(&workers, pins ? "auto" : "off");
    words[0] = space->fixed_threads ? space->fixed_threads : threads_buffer;
    words[1] = space->fixed_wait                         ? space->fixed_wait
               : layout == LAYOUT_SLEEP                  ? "PLACE_WAIT=sleep"
               : !candidate || layout == LAYOUT_OWN_WAIT ? "PLACE_WAIT=off"
                                                         : "PLACE_WAIT=auto";
    words[2] = candidate ? "PLACE_AUX_CPUS=auto" : "PLACE_AUX_CPUS=off";
    words[3] = pins ? "PLACE_HOST_CPUS=auto" : "PLACE_HOST_CPUS=off";
    words[4] = workers_buffer;
    words[5] = layout == LAYOUT_ALL_SOCKETS      ? "PLACE_NODES=all"
               : space->room[LAYOUT_ALL_SOCKETS] ? "PLACE_NODES=auto"
                                                 : NULL;
    return words;
}
