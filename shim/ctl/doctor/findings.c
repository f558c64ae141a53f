#include "shim/ctl/doctor/findings.h"

#include "plan/cpus/plan.h"
#include "shim/ctl/common/cli.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define NEEDS_MORE_CPU "needs-more-cpu"

/* A rule fills in the finding if it has one. */
typedef bool rule(struct finding *finding, const struct machine_symptoms *system,
                  const struct engine_symptoms *engine);

/* The threads that wait at a barrier spin, so a team that is too large loses more than its share.
 */
static double team_loss(int threads, double cpus) {
    return 0.5 + 0.5 * (1 - cpus / threads);
}

static double sum_over(const double *values, const struct cpuset *cpus) {
    double sum = 0;
    cpuset_each (cpu, cpus)
        sum += values[cpu];
    return sum;
}

static void advise_other_cpu(struct finding *finding, const struct engine_symptoms *engine,
                             int from, int to) {
    struct cpuset cpus = engine->placeable;
    cpuset_remove(&cpus, from);
    cpuset_add(&cpus, to);
    finding->remedy.advice =
        cli_format("Its mask keeps it there. Give it CPU %d for CPU %d:", to, from);
    finding->remedy.fix =
        cli_format("taskset -a -p -c %s %d", cli_cpus(&cpus), engine->process.pid);
}

static char *busy_threads(const struct engine_symptoms *engine) {
    char *threads =
        cli_format("%d busy thread%s", engine->busy_threads, text_plural(engine->busy_threads));
    return engine->workers > 1 ? cli_format("%d workers with %s each", engine->workers, threads)
                               : threads;
}

/* From outside, spinning looks like work. So it is named only for a runtime that is known for it.
 */
static const char *spinning(const struct engine_symptoms *engine) {
    bool is_known = remedy_spinning_pools(engine) || runtime_table[engine->runtime].spins_in_calls;
    return is_known && engine->spins && engine->busy_threads > 1
               ? " They hardly sleep: those with no work spin, on CPU time that the others need."
               : "";
}

/* Pools share the thread that calls them. A runtime may have a pool for each model. */
static bool pools_explain_threads(const struct engine_symptoms *engine) {
    int cpus = cpuset_count(&engine->cpus), pools = remedy_spinning_pools(engine);
    return engine->spins && runtime_table[engine->runtime].levers.count != LEVER_LIVE &&
           pools > 1 && !engine->count_variable && engine->busy_threads <= 1 + pools * (cpus - 1);
}

/* The CPU time that it would have used with its CPUs to itself. */
static double wanted_load(const struct engine_symptoms *engine) {
    return fmin(engine->runnable, cpuset_count(&engine->cpus));
}

static bool throttled(struct finding *finding, const struct machine_symptoms *system,
                      const struct engine_symptoms *engine) {
    const struct process_quota *limit = &engine->process.quota;
    double quota = (double)limit->thousandths / 1000;
    double lacking = fmax(engine->throttled, wanted_load(engine) - engine->load);
    if ((double)engine->throttlings < 1.5 * system->seconds || lacking < 0.1 * engine->load)
        return false;
    int count = plan_quota_threads(limit->thousandths, (struct replica){0, engine->workers});
    finding->evidence = cli_format("A quota of %g CPU%s stopped its %s %lld times in %.1f s.",
                                   quota, quota == 1 ? "" : "s", busy_threads(engine),
                                   (long long)engine->throttlings, system->seconds);
    if (!remedy_threads_are_right(engine, count)) {
        finding->evidence = cli_format("%s%s", finding->evidence, spinning(engine));
        finding->loss = team_loss(MAX(engine->busy_threads, count), count);
        finding->remedy = remedy_for_limit(engine, count);
        return true;
    }
    finding->id = NEEDS_MORE_CPU;
    finding->loss = lacking / (lacking + engine->load);
    finding->remedy.advice =
        cli_format("Fewer threads would not help. Raise the quota where it was set "
                   "(docker --cpus, a pod's limit, systemd's CPUQuota=), or lift it for now:");
    finding->remedy.fix =
        cli_format("echo %s | sudo tee %s", text_glob("*/cpu.max", limit->file) ? "max" : "-1",
                   cli_quote((char *[]){(char *)limit->file, NULL}));
    return true;
}

static bool needs_more_cpus(struct finding *finding, const struct engine_symptoms *engine) {
    int cpus = cpuset_count(&engine->cpus);
    finding->id = NEEDS_MORE_CPU;
    finding->loss = 1 - engine->load / fmax(engine->runnable, engine->load);
    finding->evidence =
        cli_format("Its requests want more than its %d CPU%s (%s): it has %s.", cpus,
                   text_plural(cpus), cli_cpus(&engine->cpus), busy_threads(engine));
    finding->remedy =
        (struct remedy){"Fewer threads would not help. To answer sooner or more often:",
                        "# give it more CPUs, or run a replica elsewhere"};
    return true;
}

static bool too_many_threads(struct finding *finding, const struct machine_symptoms *system,
                             const struct engine_symptoms *engine) {
    int cpus = cpuset_count(&engine->cpus);
    if (!cpus || engine->busy_threads <= cpus)
        return false;
    /* Threads can queue on one CPU while another idles. Their count is not the cause of that. */
    if (!engine->throttlings && engine->load + engine->others_load < 0.75 * cpus)
        return false;
    /* A tighter quota is the cause, and calls for another count. */
    if (engine->process.quota.thousandths < 1000LL * cpus &&
        throttled(&(struct finding){0}, system, engine))
        return false;
    if (remedy_threads_are_right(engine, MAX(1, cpus / engine->workers)))
        return needs_more_cpus(finding, engine);
    finding->loss = team_loss(engine->busy_threads, cpus);
    finding->evidence = cli_format("%s share %d CPU%s (%s).%s", busy_threads(engine), cpus,
                                   text_plural(cpus), cli_cpus(&engine->cpus), spinning(engine));
    if (pools_explain_threads(engine)) {
        finding->id = "spinning";
        finding->evidence = cli_format("%s It has loaded %d runtimes with pools of their own.",
                                       finding->evidence, remedy_spinning_pools(engine));
        finding->remedy = remedy_for_pools(engine);
    } else {
        finding->remedy = remedy_for_limit(engine, MAX(1, cpus / engine->workers));
    }
    return true;
}

/* Says who uses the engine's CPUs. Its own service's workers are told apart from strangers. */
static const char *name_neighbours(const struct engine_symptoms *engine, double strangers) {
    const char *who = engine->neighbour.load > strangers / 4
                          ? cli_format(", above all %s (pid %d),", cli_safe(engine->neighbour.name),
                                       engine->neighbour.pid)
                          : "";
    if (engine->workers_load < 0.1)
        return cli_format("Other programs%s use %.1f", who, strangers);
    if (strangers < 0.25)
        return cli_format("The service's other workers use %.1f", engine->workers_load);
    return cli_format("The service's other workers use %.1f, and other programs%s use %.1f",
                      engine->workers_load, who, strangers);
}

static bool busy_neighbour(struct finding *finding, const struct machine_symptoms *system,
                           const struct engine_symptoms *engine) {
    int cpus = cpuset_count(&engine->cpus);
    int64_t quota = engine->process.quota.thousandths;
    double possible = fmin(wanted_load(engine), quota ? (double)quota / 1000 : 1e9);
    double idle = sum_over(system->idle, &engine->cpus), lacking = possible - engine->load;
    bool oversized = engine->busy_threads > 1 && engine->others_load > 0.5 &&
                     engine->busy_threads + engine->others_load > cpus + 0.5;
    if (engine->others_load < 0.25 || (!oversized && (lacking < 0.15 || idle > 0.5)))
        return false;
    double strangers = fmax(0, engine->others_load - engine->workers_load);
    finding->evidence =
        cli_format("%s of its %d CPU%s, and its %d busy thread%s got %.1f.",
                   name_neighbours(engine, strangers), cpus, text_plural(cpus),
                   engine->busy_threads, text_plural(engine->busy_threads), engine->load);
    int count = (int)fmax(1, floor((cpus - strangers) / engine->workers + 0.2));
    if (!remedy_threads_are_right(engine, count))
        finding->remedy = remedy_for_neighbours(engine, count);
    if (finding->remedy.fix) {
        finding->evidence = cli_format("%s%s", finding->evidence, spinning(engine));
        finding->loss = team_loss(MAX(engine->busy_threads, count), count);
        return true;
    }
    if (engine->workers_load > strangers)
        return lacking >= 0.15 && needs_more_cpus(finding, engine);
    bool is_named = engine->neighbour.load > strangers / 4;
    finding->loss = lacking / possible;
    finding->remedy.advice = is_named ? "Stop that program, or lower its priority:" : "Find them:";
    finding->remedy.fix =
        is_named ? cli_format("renice -n 19 -p $(ls /proc/%d/task)", engine->neighbour.pid)
                 : "top -i";
    return lacking >= 0.15;
}

static bool shared_cpu(struct finding *finding, const struct machine_symptoms *system,
                       const struct engine_symptoms *engine) {
    double wait = engine->busiest.wait;
    struct cpuset usable = engine->placeable;
    cpuset_and(&usable, &system->machine->online);
    if (engine->busiest.run < 0.5 || wait < 0.02 || engine->helpers_load < wait / 3 ||
        sum_over(system->idle, &usable) < 0.5)
        return false;
    finding->loss = wait;
    finding->evidence = cli_format(
        "Its busiest thread (%d) waits %.0f%% of the time for CPU %d, where %d of its other "
        "threads run too, while another CPU is idle.",
        engine->busiest.tid, 100 * wait, engine->busiest.cpu, engine->helpers_beside_it);
    finding->remedy = remedy_for_placement(engine);
    return true;
}

static bool low_power_cores(struct finding *finding, const struct machine_symptoms *system,
                            const struct engine_symptoms *engine) {
    struct cpuset fast = engine->cpus, slow = engine->cpus;
    machine_drop_lowpower(system->machine, &fast);
    cpuset_minus(&slow, &fast);
    double there = sum_over(engine->on_cpu, &slow);
    if (there < 0.4)
        return false;
    finding->loss = 0.35;
    finding->evidence = cli_format("%.1f of its %d busy threads run on the low-power CPUs %s, and "
                                   "the others wait for them.",
                                   there, engine->busy_threads, cli_cpus(&slow));
    if (engine->busy_threads > cpuset_count(&fast))
        finding->remedy = remedy_for_limit(engine, cpuset_count(&fast));
    else
        finding->remedy = remedy_for_placement(engine);
    return true;
}

/* A CPU of an idle core, if possible one of `preferred`; -1 if there is none. */
static int find_idle_core(const struct machine_symptoms *system, const struct cpuset *preferred) {
    const struct machine *machine = system->machine;
    struct cpuset idle = {0};
    cpuset_each (cpu, &machine->allowed) {
        struct cpuset core = {0};
        machine_add_core(machine, &core, cpu);
        if (machine->cpus[cpu].class == CLASS_PERFORMANCE && !cpuset_has(&machine->isolated, cpu) &&
            sum_over(system->idle, &core) > cpuset_count(&core) - 0.2)
            cpuset_add(&idle, cpu);
    }
    cpuset_narrow(&idle, preferred);
    return cpuset_next(&idle, 0);
}

static bool shared_core(struct finding *finding, const struct machine_symptoms *system,
                        const struct engine_symptoms *engine) {
    int idle = find_idle_core(system, &engine->placeable);
    cpuset_each (cpu, &engine->cpus) {
        bool online = cpuset_has(&system->machine->online, cpu);
        int sibling = online ? system->machine->cpus[cpu].sibling : cpu;
        if (idle < 0 || sibling == cpu || engine->on_cpu[cpu] < 0.7 ||
            engine->on_cpu[sibling] < 0.7)
            continue;
        finding->loss = 0.25;
        finding->evidence =
            cli_format("Two of its busy threads run on CPUs %d and %d, which are one "
                       "core, while the core of CPU %d is idle.",
                       cpu, sibling, idle);
        if (cpuset_has(&engine->placeable, idle))
            finding->remedy = remedy_for_placement(engine);
        else
            advise_other_cpu(finding, engine, sibling, idle);
        return true;
    }
    return false;
}

static bool remote_memory(struct finding *finding, const struct machine_symptoms *system,
                          const struct engine_symptoms *engine) {
    double running[NODE_LIMIT] = {0};
    cpuset_each (cpu, &system->machine->online) {
        int node = system->machine->cpus[cpu].node;
        if (node >= 0 && node < NODE_LIMIT)
            running[node] += engine->on_cpu[cpu];
    }
    int home = 0, far = 0;
    int64_t total = 0;
    for (int node = 0; node < NODE_LIMIT; node++) {
        total += engine->node_kib[node];
        home = running[node] > running[home] ? node : home;
        far = engine->node_kib[node] > engine->node_kib[far] ? node : far;
    }
    double share = total ? (double)engine->node_kib[far] / (double)total : 0;
    if (share < 0.6 || running[home] < 0.5 || running[far] > 0.1 * running[home])
        return false;
    finding->loss = 0.3 * share;
    finding->evidence = cli_format(
        "%.0f%% of its memory is on NUMA node %d, but it runs on node %d.", 100 * share, far, home);
    finding->remedy.advice = cli_format("Move the memory (migratepages comes with numactl):");
    finding->remedy.fix = cli_format("sudo migratepages %d %d %d", engine->process.pid, far, home);
    return true;
}

static bool remote_gpu(struct finding *finding, const struct machine_symptoms *system,
                       const struct engine_symptoms *engine) {
    const struct gpu *gpu = engine->gpu;
    if (!gpu || !cpuset_meets(&gpu->near, &system->machine->online) || !engine->busiest.tid ||
        cpuset_has(&gpu->near, engine->busiest.cpu))
        return false;
    finding->loss = 0.1;
    finding->evidence =
        cli_format("Its busiest thread runs on CPU %d, but its GPU (%s) is attached "
                   "to the node of CPUs %s.",
                   engine->busiest.cpu, cli_safe(gpu->address), cli_cpus(&gpu->near));
    finding->remedy.advice = cli_format("Move it there:");
    finding->remedy.fix =
        cli_format("taskset -a -p -c %s %d", cli_cpus(&gpu->near), engine->process.pid);
    return true;
}

static bool paging(struct finding *finding, const struct machine_symptoms *system,
                   const struct engine_symptoms *engine) {
    double rate = (double)engine->major_faults / system->seconds;
    if (rate < 20)
        return false;
    bool swaps = engine->swapped_kib > 16 << 10;
    finding->id = swaps ? "swapping" : finding->id;
    finding->loss = fmin(0.95, 0.2 + rate / 1000);
    finding->evidence =
        swaps ? cli_format("It waits for the disk %.0f times a second, and has %lld MiB in swap.",
                           rate, (long long)engine->swapped_kib >> 10)
              : cli_format("It reads pages of a file, most likely the model, from the disk %.0f "
                           "times a second.",
                           rate);
    finding->remedy.advice =
        cli_format("Unless it is still loading, it lacks memory. Use a smaller model, "
                   "or end the largest other programs:");
    finding->remedy.fix = cli_format("ps -eo rss,pid,comm --sort=-rss | head");
    return true;
}

/* More CPUs are the last resort, since the other remedies cost nothing. */
static void add(struct findings *findings, struct finding finding) {
    size_t at = 0;
    finding.loss *= strcmp(finding.id, NEEDS_MORE_CPU) ? 1 : 0.1;
    while (at < findings->count && (findings->list[at].service != finding.service ||
                                    strcmp(findings->list[at].id, finding.id) != 0))
        at++;
    if (at == FINDING_LIMIT || (at < findings->count && findings->list[at].loss >= finding.loss))
        return;
    findings->count += at == findings->count;
    for (; at && findings->list[at - 1].loss < finding.loss; at--)
        findings->list[at] = findings->list[at - 1];
    findings->list[at] = finding;
}

static struct finding idle(const struct engine_symptoms *engine, double seconds) {
    if (!engine)
        return (struct finding){
            .id = "idle",
            .loss = 1,
            .evidence = cli_format("No known engine was busy in %.1f s.", seconds),
            .remedy = {"Send yours a long request, and meanwhile give its PID or name:",
                       "placectl doctor PID"}};
    return (struct finding){
        .id = "idle",
        .pid = engine->process.pid,
        .loss = 1,
        .evidence = cli_format("It used %.0f%% of a CPU in %.1f s, which shows nothing.",
                               100 * engine->load, seconds),
        .remedy = {"Send it a long request, and meanwhile run:",
                   cli_format("placectl doctor %d", engine->process.pid)}};
}

void findings_add_engine(struct findings *findings, const struct machine_symptoms *system,
                         const struct engine_symptoms *engine) {
    static const struct {
        const char *id;
        rule *find;
    } rules[] = {{"too-many-threads", too_many_threads},
                 {"throttled", throttled},
                 {"busy-neighbour", busy_neighbour},
                 {"shared-cpu", shared_cpu},
                 {"low-power-cores", low_power_cores},
                 {"shared-core", shared_core},
                 {"remote-memory", remote_memory},
                 {"remote-gpu", remote_gpu},
                 {"paging", paging}};
    if (!engine || symptoms_are_idle(engine)) {
        add(findings, idle(engine, system->seconds));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct finding finding = {
            .id = rules[i].id, .pid = engine->process.pid, .service = engine->process.service};
        if (rules[i].find(&finding, system, engine))
            add(findings, finding);
    }
}

void findings_add_service(struct findings *findings, const struct engine_symptoms *engine) {
    struct remedy remedy = remedy_for_workers(engine);
    if (remedy.fix)
        add(findings, (struct finding){
                          .id = "too-many-workers",
                          .pid = engine->process.pid,
                          .loss = 0.99,
                          .evidence = cli_format(
                              "It has %d worker processes on a machine of %d CPUs, of which "
                              "it may use %g. Each of them takes memory.",
                              engine->processes, engine->node_cpus, symptoms_cpus_allowed(engine)),
                          .remedy = remedy,
                          .service = engine->process.service});
}

struct finding findings_worst(const struct machine_symptoms *system,
                              const struct engine_symptoms *engine) {
    struct findings found = {0};
    if (!symptoms_are_idle(engine))
        findings_add_engine(&found, system, engine);
    return found.list[0];
}

/* With intel_pstate and amd-pstate-epp, "powersave" is the usual governor, which follows the load.
 * With any other driver it holds the lowest frequency. */
static void check_governor(struct findings *findings, const struct machine_symptoms *system) {
    bool follows_load = !strcmp(system->frequency_driver, "intel_pstate") ||
                        !strcmp(system->frequency_driver, "amd-pstate-epp");
    bool saves = !follows_load || !strcmp(system->energy_preference, "power");
    if (strcmp(system->governor, "powersave") != 0 || !saves)
        return;
    add(findings,
        (struct finding){
            .id = "power-saving",
            .loss = follows_load ? 0.2 : 0.5,
            .evidence =
                follows_load
                    ? "The CPUs' energy preference is 'power', which keeps them slow."
                    : "The CPUs' governor is 'powersave', which holds the lowest frequency.",
            .remedy = {"Choose the performance governor:",
                       "echo performance | sudo tee /" CPU_DIR "/cpu*/cpufreq/scaling_governor"}});
}

void findings_add_machine(struct findings *findings, const struct machine_symptoms *system) {
    const struct cpuset *online = &system->machine->online;
    double stolen = sum_over(system->stolen, online);
    double wanted = cpuset_count(online) - sum_over(system->idle, online) + stolen;
    if (stolen > 0.1 && stolen > 0.1 * wanted)
        add(findings,
            (struct finding){
                .id = "stolen-time",
                .loss = stolen / wanted,
                .evidence = cli_format("The hypervisor withheld %.0f%% of the CPU time that this "
                                       "virtual machine asked for.",
                                       100 * stolen / wanted),
                .remedy = {"Ask for dedicated CPUs, if the column 'st' stays high in:",
                           "vmstat 1 10"}});
    check_governor(findings, system);
}
