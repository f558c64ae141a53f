#include "plan/cpus/plan.h"

#include "plan/base/mem.h"
#include "plan/cpus/dies.h"
#include "plan/cpus/share.h"
#include "plan/cpus/spare.h"

#include <string.h>

struct draft {
    struct plan *plan;
    const struct machine *machine;
    const struct settings *settings;
    int host;
};

static void warn(struct plan *plan, const char *warning) {
    if (plan->warning_count < PLAN_WARNING_LIMIT)
        plan->warnings[plan->warning_count++] = warning;
}

/* A list that the user wrote for this very replica extends the share that we would give it. */
static void add_own_list(struct plan *plan, const struct machine *machine,
                         const struct cpus_setting *setting) {
    cpuset_each (cpu, &machine->allowed)
        if (setting->mode == MODE_GIVEN && *setting->per_replica && cpuset_has(&setting->set, cpu))
            cpuset_add(&plan->usable, cpu);
}

static void check_nodes(struct plan *plan, const struct machine *machine,
                        const struct settings *settings) {
    plan->nodes_ignored = settings->nodes_mode == NODES_GIVEN;
    cpuset_each (cpu, &plan->usable) {
        int node = machine->cpus[cpu].node;
        plan->nodes_ignored &= !cpuset_has(&settings->nodes, node < 0 ? 0 : node);
    }
    if (plan->nodes_ignored)
        warn(plan, PLAN_NO_SUCH_NODE "; ignored");
}

static enum nodes_mode nodes_mode_of(const struct draft *draft) {
    return draft->plan->nodes_ignored ? NODES_AUTO : draft->settings->nodes_mode;
}

static bool is_on_unlisted_node(const struct draft *draft, int cpu) {
    int node = draft->machine->cpus[cpu].node;
    return nodes_mode_of(draft) == NODES_GIVEN &&
           !cpuset_has(&draft->settings->nodes, node < 0 ? 0 : node);
}

/* Whether the CPU is outside the sockets or nodes that get workers. */
static bool is_remote(const struct draft *draft, int cpu) {
    const struct cpu *cpus = draft->machine->cpus;
    return nodes_mode_of(draft) == NODES_AUTO ? cpus[cpu].domain != cpus[draft->host].domain
                                              : is_on_unlisted_node(draft, cpu);
}

static void find_usable(struct plan *plan, const struct machine *machine,
                        const struct settings *settings) {
    plan->replica = machine->bound ? (struct replica){0, 0} : settings->replica;
    if (plan->replica.count && !share_find(&plan->usable, machine, plan->replica, &plan->cores)) {
        warn(plan, PLAN_TOO_MANY_REPLICAS "; ignored");
        plan->replica = (struct replica){0, 0};
    }
    if (!plan->replica.count)
        plan->usable = machine->allowed;
    add_own_list(plan, machine, &settings->host);
    add_own_list(plan, machine, &settings->workers);
    add_own_list(plan, machine, &settings->aux);
    check_nodes(plan, machine, settings);
    plan->gpu = machine->gpu_unused ? NULL : share_gpu(machine, settings->replica);
    if (machine->gpu_misnamed && !machine->gpu_unused)
        warn(plan,
             "CUDA_VISIBLE_DEVICES or a like variable names no GPU that can be identified, so "
             "the host's core is chosen without regard to one");
    if (plan->gpu && cpuset_empty(&plan->gpu->near) && machine->node_count > 1)
        warn(plan,
             "the GPU's NUMA node is unknown, so the host may be far from it; PLACE_HOST_CPUS "
             "can choose its core");
    cpuset_clear(&plan->interrupt_cores);
    for (int i = 0; plan->gpu && i < machine->visible_count; i++) {
        const struct gpu *gpu = &machine->gpus[machine->visible[i]];
        machine_add_core(machine, &plan->interrupt_cores, gpu->interrupt_cpu);
    }
}

static void list_cores(struct plan *plan, const struct machine *machine) {
    plan->cores.count = 0;
    cpuset_clear(&plan->taken);
    cpuset_each (cpu, &plan->usable) {
        if (machine->cpus[cpu].core_known && !cpuset_has(&plan->taken, cpu)) {
            cpulist_add(&plan->cores, cpu);
            machine_add_core(machine, &plan->taken, cpu);
        }
    }
}

static int by_rank(const struct machine *machine, int a, int b) {
    int64_t left = machine->cpus[a].rank, right = machine->cpus[b].rank;
    return left != right ? (left > right ? -1 : 1) : a - b;
}

/* Lower is better; the higher bits weigh more. */
static unsigned host_penalty(const struct draft *draft, const struct gpu *gpu, int cpu) {
    const struct settings *settings = draft->settings;
    const struct plan *plan = draft->plan;
    const struct machine *machine = draft->machine;
    bool for_helpers = settings->aux.mode == MODE_GIVEN && cpuset_has(&settings->aux.set, cpu);
    bool far = gpu && !cpuset_has(&gpu->near, cpu);
    /* With a GPU the host belongs near that, wherever the workers are. */
    bool unlisted = !gpu && is_on_unlisted_node(draft, cpu);
    bool of_rival = !cpuset_has(&plan->gpu_share, cpu);
    bool has_interrupts =
        gpu == plan->gpu
            ? cpuset_has(&plan->interrupt_cores, cpu)
            : gpu && gpu->interrupt_cpu >= 0 && machine_same_core(machine, cpu, gpu->interrupt_cpu);
    return (unsigned)cpuset_has(&plan->taken, cpu) << 7 | (unsigned)for_helpers << 6 |
           (unsigned)unlisted << 5 | (unsigned)of_rival << 4 |
           (unsigned)machine->cpus[cpu].class << 2 | (unsigned)far << 1 | has_interrupts;
}

/* The best core of `gpu_share` for a host that drives `gpu`, which may be NULL. */
static int best_host(const struct draft *draft, const struct gpu *gpu) {
    struct plan *plan = draft->plan;
    cpuset_clear(&plan->taken);
    if (draft->settings->workers.mode == MODE_GIVEN)
        cpuset_each (cpu, &draft->settings->workers.set)
            machine_add_core(draft->machine, &plan->taken, cpu);
    int best = plan->cores.count ? plan->cores.cpus[0] : cpuset_next(&plan->usable, 0);
    for (int i = 1; i < plan->cores.count; i++) {
        int cpu = plan->cores.cpus[i];
        unsigned penalty = host_penalty(draft, gpu, cpu), lowest = host_penalty(draft, gpu, best);
        if (penalty < lowest || (penalty == lowest && by_rank(draft->machine, cpu, best) < 0))
            best = cpu;
    }
    return best;
}

/* Every process works out the same shares, so they keep apart without knowing of each other. A
 * replica has a share already. The list of workers is still free, and serves as scratch. */
static void share_among_gpus(const struct draft *draft) {
    struct plan *plan = draft->plan;
    const struct machine *machine = draft->machine;
    bool shares = plan->gpu && !plan->replica.count;
    cpuset_clear(&plan->rival_hosts);
    for (int i = 0; shares && i < machine->gpu_count; i++)
        if (share_gpus_are_rivals(plan->gpu, &machine->gpus[i]) &&
            share_find_for_gpu(&plan->gpu_share, machine, &machine->gpus[i], &plan->workers))
            machine_add_core(machine, &plan->rival_hosts, best_host(draft, &machine->gpus[i]));
    if (!shares || !share_find_for_gpu(&plan->gpu_share, machine, plan->gpu, &plan->workers))
        plan->gpu_share = plan->usable;
}

/* The CPUs of a LIST that are usable and not in `except`, in its order. */
static void follow_list(struct cpulist *out, const struct cpus_setting *setting,
                        const struct plan *plan, const struct cpuset *except) {
    for (int i = 0; setting->mode == MODE_GIVEN && i < setting->order.count; i++) {
        int cpu = setting->order.cpus[i];
        if (cpuset_has(&plan->usable, cpu) && !cpuset_has(except, cpu))
            cpulist_add(out, cpu);
    }
}

static void to_set(struct cpuset *set, const struct cpulist *list) {
    cpuset_clear(set);
    for (int i = 0; i < list->count; i++)
        cpuset_add(set, list->cpus[i]);
}

static void choose_hosts(struct draft *draft) {
    struct plan *plan = draft->plan;
    share_among_gpus(draft);
    plan->hosts.count = 0;
    cpuset_clear(&plan->host_set);
    follow_list(&plan->hosts, &draft->settings->host, plan, &plan->host_set);
    if (!plan->hosts.count)
        cpulist_add(&plan->hosts, best_host(draft, plan->gpu));
    to_set(&plan->host_set, &plan->hosts);
    draft->host = plan->hosts.cpus[0];
}

static unsigned worker_penalty(const struct draft *draft, int cpu) {
    const struct cpu *it = &draft->machine->cpus[cpu], *host = &draft->machine->cpus[draft->host];
    return (unsigned)(it->class == CLASS_LOWPOWER) << 7 | (unsigned)is_remote(draft, cpu) << 6 |
           (unsigned)(it->domain != host->domain) << 5 | (unsigned)it->class << 3 |
           (unsigned)(it->node != host->node) << 2 |
           (unsigned)cpuset_has(&draft->plan->rival_hosts, cpu) << 1 |
           !cpuset_has(&draft->plan->gpu_share, cpu);
}

static int by_worker_order(const void *left, const void *right, const void *context) {
    const struct draft *draft = context;
    int a = *(const uint16_t *)left, b = *(const uint16_t *)right;
    int order = (int)worker_penalty(draft, a) - (int)worker_penalty(draft, b);
    return order ? order : by_rank(draft->machine, a, b);
}

/* Whether a core may have a worker at all, and if not, why. */
static bool suits_worker(const struct draft *draft, int cpu, enum unused_reason *why) {
    const struct cpu *it = &draft->machine->cpus[cpu];
    const struct cpus_setting *aux = &draft->settings->aux;
    if (it->class == CLASS_LOWPOWER)
        *why = UNUSED_LOWPOWER;
    else if (is_remote(draft, cpu))
        *why = nodes_mode_of(draft) == NODES_AUTO ? UNUSED_PACKAGE : UNUSED_NODE;
    else if (draft->plan->cores.count > 4 && cpuset_has(&draft->plan->interrupt_cores, cpu))
        *why = UNUSED_INTERRUPTS;
    else if (aux->mode == MODE_GIVEN && cpuset_has(&aux->set, cpu))
        *why = UNUSED_UNLISTED;
    else
        return true;
    return false;
}

/* Half of the efficiency cores. All, where there is no faster core to keep waiting, or where they
 * are the middle class of an ARM chip. */
static int efficiency_allowance(const struct draft *draft) {
    const struct cpu *cpus = draft->machine->cpus;
    int counts[CLASS_COUNT] = {0};
    for (int i = 0; i < draft->plan->cores.count; i++) {
        int cpu = draft->plan->cores.cpus[i];
        counts[cpus[cpu].class] += !is_remote(draft, cpu);
    }
    bool all = !counts[CLASS_PERFORMANCE] || draft->machine->has_little_cores;
    return counts[CLASS_EFFICIENCY] / (all ? 1 : 2);
}

static void trim_workers(const struct draft *draft, int64_t count, enum unused_reason why) {
    struct plan *plan = draft->plan;
    while (plan->workers.count > count && plan->workers.count > 0)
        plan->unused_reason[draft->machine->cpus[plan->workers.cpus[--plan->workers.count]].core] =
            (unsigned char)why;
}

static void find_spare(const struct draft *draft) {
    struct plan *plan = draft->plan;
    to_set(&plan->worker_set, &plan->workers);
    spare_find(&plan->spare, draft->machine, &draft->settings->aux, &plan->usable, &plan->host_set,
               &plan->worker_set, &plan->rival_hosts);
}

static void take_cores(const struct draft *draft, const struct cpuset *busy) {
    cpuset_each (cpu, busy)
        machine_add_core(draft->machine, &draft->plan->taken, cpu);
}

/* One more thread uses the quota's fraction, but then the team is throttled in every period, which
 * costs about a tenth. It pays from 1.4 CPUs on, and not at 7.65. */
int plan_quota_threads(int64_t quota, struct replica replica) {
    int64_t whole = quota / 1000, fraction = quota % 1000;
    int64_t threads = whole + (fraction >= 400 && fraction >= whole * 100);
    threads /= replica.count ? replica.count : 1;
    return threads < 1 ? 1 : threads > CPU_LIMIT ? CPU_LIMIT : (int)threads;
}

static void advise_workers(const struct draft *draft) {
    struct plan *plan = draft->plan;
    const struct machine *machine = draft->machine;
    cpuset_clear(&plan->taken);
    take_cores(draft, &plan->host_set);
    plan->workers.count = 0;
    for (int i = 0, efficiency = efficiency_allowance(draft); i < plan->cores.count; i++) {
        int cpu = plan->cores.cpus[i];
        enum unused_reason why = UNUSED_HALF;
        if (!cpuset_has(&plan->taken, cpu) && suits_worker(draft, cpu, &why) &&
            (machine->cpus[cpu].class == CLASS_PERFORMANCE || efficiency-- > 0))
            cpulist_add(&plan->workers, cpu);
        plan->unused_reason[machine->cpus[cpu].core] = (unsigned char)why;
    }
    if (machine->quota) {
        int threads = plan_quota_threads(machine->quota, draft->settings->replica);
        trim_workers(draft, threads - plan->hosts.count, UNUSED_QUOTA);
    }
    find_spare(draft);
    if (plan->cores.count > 8 && cpuset_empty(&plan->spare))
        trim_workers(draft, plan->workers.count - 1, UNUSED_LAST);
    plan->advised_workers = plan->workers.count;
}

static void add_workers(const struct draft *draft, int count) {
    struct plan *plan = draft->plan;
    to_set(&plan->worker_set, &plan->workers);
    take_cores(draft, &plan->worker_set);
    for (int i = 0; i < plan->cores.count && plan->workers.count < count; i++)
        if (!cpuset_has(&plan->taken, plan->cores.cpus[i]))
            cpulist_add(&plan->workers, plan->cores.cpus[i]);
}

static void choose_workers(const struct draft *draft) {
    struct plan *plan = draft->plan;
    const struct settings *settings = draft->settings;
    mem_sort(plan->cores.cpus, (size_t)plan->cores.count, sizeof *plan->cores.cpus, by_worker_order,
             draft);
    dies_order(&plan->cores, draft->machine, draft->host,
               dies_should_spread(&plan->cores, draft->machine, draft->host));
    advise_workers(draft);
    if (settings->workers.mode == MODE_GIVEN) {
        plan->workers.count = 0;
        memset(plan->unused_reason, UNUSED_UNLISTED, sizeof plan->unused_reason);
        follow_list(&plan->workers, &settings->workers, plan, &plan->host_set);
    }
    if (settings->count_mode != MODE_GIVEN)
        return;
    trim_workers(draft, settings->worker_count, UNUSED_COUNT);
    if (settings->workers.mode != MODE_GIVEN)
        add_workers(draft, settings->worker_count);
    if (plan->workers.count < settings->worker_count)
        warn(plan, "PLACE_WORKER_COUNT: more workers than there are cores for; lowered to fit");
}

void plan_make(struct plan *plan, const struct machine *machine, const struct settings *settings) {
    struct draft draft = {plan, machine, settings, -1};
    plan->warning_count = 0;
    find_usable(plan, machine, settings);
    list_cores(plan, machine);
    choose_hosts(&draft);
    choose_workers(&draft);
    find_spare(&draft);
    plan->leaves_socket_idle = false;
    for (int i = 0; i < plan->cores.count; i++) {
        int cpu = plan->cores.cpus[i];
        plan->leaves_socket_idle |=
            plan->unused_reason[machine->cpus[cpu].core] == UNUSED_PACKAGE &&
            !cpuset_has(&plan->worker_set, cpu);
    }
    if (machine->cores_guessed)
        warn(plan, "the topology files are missing or garbled; each CPU is taken for a core, and "
                   "auto pins no thread");
    else if (machine->bad_files)
        warn(plan, "some topology files are missing or garbled; CPUs whose core is unknown are "
                   "left unused");
}
