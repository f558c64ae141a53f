/* Invariants over seeded random machines. The truth about cores comes from the generator. */
#include "plan/threads/decide.h"
#include "plan/threads/history.h"
#include "tests/unit/unit.h"

enum { SEEDS = 12, MACHINES = 25, CORE_LIMIT = 48 };

static struct {
    int cores, threads, gpus;
    bool interleaved, garbled;
    struct cpuset allowed, isolated;
    char body[1 << 17];
} truth;

static int cpu_of(int core, int thread) {
    return truth.interleaved ? thread * truth.cores + core : core * truth.threads + thread;
}

static int core_of(int cpu) {
    return truth.interleaved ? cpu % truth.cores : cpu / truth.threads;
}

static void add_file(struct text *body, uint64_t *seed, int cpu, const char *file,
                     const char *value) {
    static const char *const garbage[] = {
        "", "-7", "0-8191", "\\xff\\x01", "99999999999999999999", "3,1"};
    bool spoil = truth.garbled && !draw(seed, 6);
    if (!spoil || draw(seed, 3))
        text_add(body, CPU_DIR "/cpu%d/%s = %s\n", cpu, file,
                 spoil ? garbage[draw(seed, COUNT_OF(garbage))] : value);
}

static void add_core(struct text *body, uint64_t *seed, int core, int package,
                     struct cpuset *node) {
    struct cpuset siblings = {0};
    int frequency = (core % 3 == 2 && truth.cores % 2 ? 3000 : 5000) + 50 * draw(seed, 4);
    for (int thread = 0; thread < truth.threads; thread++)
        cpuset_add(&siblings, cpu_of(core, thread));
    cpuset_or(node, &siblings);
    cpuset_each (cpu, &siblings) {
        add_file(body, seed, cpu, "topology/thread_siblings_list", set_text(&siblings));
        add_file(body, seed, cpu, "topology/physical_package_id", format("%d", package));
        add_file(body, seed, cpu, "cpufreq/cpuinfo_max_freq", format("%d", frequency));
        if (!cpu || draw(seed, 8))
            cpuset_add(&truth.allowed, cpu);
        if (!draw(seed, 12))
            cpuset_add(&truth.isolated, cpu);
    }
}

static void invent_machine(uint64_t *seed) {
    memset(&truth, 0, sizeof truth);
    truth.cores = 1 + draw(seed, CORE_LIMIT);
    truth.threads = 1 << draw(seed, 3);
    truth.interleaved = draw(seed, 2);
    truth.garbled = !draw(seed, 3);
    truth.gpus = draw(seed, 5);
    struct text body = TEXT(truth.body);
    struct cpuset nodes[4] = {0};
    int packages = 1 + draw(seed, 4);
    for (int core = 0; core < truth.cores; core++)
        add_core(&body, seed, core, core * packages / truth.cores,
                 &nodes[core * packages / truth.cores]);
    for (int node = 0; node < packages; node++)
        text_add(&body, NODE_DIR "/node%d/cpulist = %s\n", node, set_text(&nodes[node]));
    for (int gpu = 0; gpu < truth.gpus; gpu++)
        text_add(&body,
                 PCI_DIR "/%1$d/class = 0x0302\n" PCI_DIR "/%1$d/vendor = 0x10de\n" PCI_DIR
                         "/%1$d/numa_node = %2$d\n" PCI_DIR
                         "/%1$d/irq = 1%1$d\nproc/irq/1%1$d/effective_affinity_list = %3$d\n",
                 gpu, draw(seed, packages), draw(seed, truth.cores));
    text_add(&body, CPU_DIR "/online = 0-%d\n" CPU_DIR "/isolated = %s\n",
             truth.cores * truth.threads - 1, set_text(&truth.isolated));
    text_add(&body, "proc/self/status = Cpus_allowed_list: %s\n", set_text(&truth.allowed));
    if (!draw(seed, 4))
        text_add(&body, "sys/fs/cgroup/cpu.max = %d 100\n", 1 + draw(seed, 2000));
}

static void check_invariants(const struct cpuset *hosts, const struct cpuset *workers,
                             const struct cpuset *spare) {
    int busy[CORE_LIMIT] = {0}, working[CORE_LIMIT] = {0};
    ck_assert(cpuset_within(hosts, &truth.allowed) && cpuset_within(workers, &truth.allowed) &&
              cpuset_within(spare, &truth.allowed));
    ck_assert(!cpuset_meets(spare, hosts) && !cpuset_meets(spare, workers) &&
              !cpuset_meets(hosts, workers));
    ck_assert(cpuset_count(spare) < 2 || !cpuset_meets(spare, &truth.isolated));
    /* A garbled list can be a plausible lie, which no reader could see through. */
    if (truth.garbled)
        return;
    cpuset_each (cpu, hosts)
        ck_assert(!busy[core_of(cpu)]++);
    cpuset_each (cpu, workers)
        ck_assert(!busy[core_of(cpu)]++ && ++working[core_of(cpu)]);
    cpuset_each (cpu, spare)
        ck_assert(!working[core_of(cpu)]);
}

static uint64_t plan_hash(const struct plan *plan) {
    const char *text = format("%s|%s|%s", list_text(&plan->hosts), list_text(&plan->workers),
                              set_text(&plan->spare));
    return text_hash(TEXT_HASH_START, text, strlen(text));
}

START_TEST(plans_hold_the_invariants) {
    uint64_t seed = (uint64_t)_i;
    for (int i = 0; i < MACHINES; i++) {
        invent_machine(&seed);
        const struct world *world = world_make(truth.body, "");
        const struct plan *plan = &world->plan;
        check_invariants(&plan->host_set, &plan->worker_set, &plan->spare);
        ck_assert(plan->hosts.count == 1 && plan->workers.count == cpuset_count(&plan->worker_set));
        ck_assert(!world->machine.quota || !plan->workers.count ||
                  plan->workers.count < (world->machine.quota + 600) / 1000);
        uint64_t first = plan_hash(plan);
        ck_assert(first == plan_hash(&world_make(truth.body, "")->plan));
    }
}
END_TEST

START_TEST(replicas_get_disjoint_whole_cores) {
    uint64_t seed = 100 + (uint64_t)_i;
    for (int i = 0; i < MACHINES; i++) {
        invent_machine(&seed);
        int count = 2 + draw(&seed, 5), owner[CORE_LIMIT] = {0};
        bool own_gpu = truth.gpus && draw(&seed, 2);
        struct cpuset given = {0};
        for (int rank = 0; rank < count; rank++) {
            const char *gpu =
                own_gpu ? format(" CUDA_VISIBLE_DEVICES=%d", draw(&seed, truth.gpus)) : "";
            const struct plan *plan =
                &world_make(truth.body, format("PLACE_REPLICA=%d/%d%s", rank, count, gpu))->plan;
            if (!plan->replica.count)
                continue;
            check_invariants(&plan->host_set, &plan->worker_set, &plan->spare);
            ck_assert(cpuset_within(&plan->host_set, &plan->usable) &&
                      cpuset_within(&plan->spare, &plan->usable));
            ck_assert(cpuset_within(&plan->worker_set, &plan->usable) &&
                      !cpuset_meets(&given, &plan->usable));
            cpuset_or(&given, &plan->usable);
            cpuset_each (cpu, &plan->usable) {
                ck_assert(truth.garbled || !owner[core_of(cpu)] || owner[core_of(cpu)] == rank + 1);
                owner[core_of(cpu)] = rank + 1;
            }
        }
    }
}
END_TEST

static void invent_threads(uint64_t *seed, struct thread *threads, int count,
                           struct site_history *site, const struct decision *decision) {
    static const enum ruling rulings[] = {RULE_WORKER, RULE_WORKER, RULE_WORKER,
                                          RULE_HELPER, RULE_HEAVY,  RULE_HOST};
    for (int i = 0; i < count; i++) {
        threads[i] = (struct thread){.next = i + 1 < count ? &threads[i + 1] : NULL,
                                     .site = site,
                                     .seen.rule = rulings[draw(seed, COUNT_OF(rulings))],
                                     .affinity = {.pin = -1, .original_mask = truth.allowed}};
        history_begin(&threads[i]);
        decide_new_thread(decision, &threads[i]);
        history_observe(&threads[i],
                        (struct sample){.span = 100 * NS_PER_MS, .run = 100 * NS_PER_MS}, 1);
    }
}

START_TEST(live_threads_hold_the_invariants) {
    static struct thread threads[40];
    static const struct teams no_teams;
    uint64_t seed = 200 + (uint64_t)_i;
    for (int i = 0; i < MACHINES; i++) {
        invent_machine(&seed);
        const struct world *world = world_make(truth.body, "");
        struct situation situation = {
            &world->settings, &world->machine,       &world->plan,         &world->machine.allowed,
            &no_teams,        .assume_engine = true, .placement_on = true, .measures_waits = true};
        struct decision decision = {0};
        struct site_history site = {0};
        struct cpuset mask, pins = {0};
        invent_threads(&seed, threads, 1 + draw(&seed, COUNT_OF(threads)), &site, &decision);
        decide(&decision, &situation, threads);
        ck_assert(decision.placing);
        check_invariants(&decision.layout.hosts, &decision.layout.workers, &decision.layout.spare);
        threads_each (thread, threads) {
            decide_mask(&mask, &decision, thread);
            ck_assert(!cpuset_empty(&mask) && cpuset_within(&mask, &truth.allowed));
            ck_assert(cpuset_count(&mask) == 1 ||
                      cpuset_equal(&mask, &thread->affinity.original_mask) ||
                      !cpuset_meets(&mask, &truth.isolated));
            ck_assert(!thread->decided.pin || !cpuset_meets(&pins, &mask));
            if (thread->decided.pin)
                cpuset_or(&pins, &mask);
        }
    }
}
END_TEST

void add_property_tests(TCase *tests) {
    tcase_add_loop_test(tests, plans_hold_the_invariants, 0, SEEDS);
    tcase_add_loop_test(tests, replicas_get_disjoint_whole_cores, 0, SEEDS);
    tcase_add_loop_test(tests, live_threads_hold_the_invariants, 0, SEEDS);
}
