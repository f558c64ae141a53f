#include "shim/ctl/doctor/findings.h"

#include "plan/cpus/plan.h"
#include "shim/ctl/common/cli.h"

#include <math.h>
#include <string.h>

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

static void advise_count(struct finding *finding, const struct engine_symptoms *engine, int count) {
    const char *threads = count == 1 ? "thread" : "threads";
    if (engine->count_control == COUNT_BY_SET) {
        finding->advice = cli_format("Let libplace fit the count, to %d %s now:", count, threads);
        finding->fix = cli_format("placectl set %d PLACE_THREADS=auto && placectl on %d",
                                  engine->pid, engine->pid);
    } else if (engine->count_control == COUNT_BY_RESTART) {
        finding->advice = cli_format("Restart it with placectl run in front, which keeps the count "
                                     "right (%d %s now):",
                                     count, threads);
        finding->fix = cli_format("placectl run -- %s", engine->command);
    } else {
        bool openmp = engine->count_control == COUNT_BY_OPENMP;
        finding->advice =
            cli_format("Restart it with %d %s%s:", count, threads,
                       openmp ? "" : ", by its own option if it ignores this variable");
        finding->fix = cli_format("OMP_NUM_THREADS=%d %s", count, engine->command);
    }
}

static void advise_placement(struct finding *finding, const struct engine_symptoms *engine) {
    finding->advice = cli_format("Let libplace place its threads; that needs no restart:");
    finding->fix = engine->placed ? cli_format("placectl set %d PLACE_AUX_CPUS=auto "
                                               "PLACE_HOST_CPUS=auto PLACE_WORKER_CPUS=auto && "
                                               "placectl on %d",
                                               engine->pid, engine->pid)
                                  : cli_format("placectl attach %d", engine->pid);
}

static void advise_other_cpu(struct finding *finding, const struct engine_symptoms *engine,
                             int from, int to) {
    struct cpuset cpus = engine->placeable;
    cpuset_remove(&cpus, from);
    cpuset_add(&cpus, to);
    finding->advice = cli_format("Its mask keeps it there. Give it CPU %d for CPU %d:", to, from);
    finding->fix = cli_format("taskset -a -p -c %s %d", cli_cpus(&cpus), engine->pid);
}

static bool too_many_threads(struct finding *finding, const struct machine_symptoms *system,
                             const struct engine_symptoms *engine) {
    (void)system;
    int cpus = cpuset_count(&engine->cpus);
    if (!cpus || engine->busy_threads <= cpus)
        return false;
    finding->loss = team_loss(engine->busy_threads, cpus);
    finding->evidence = cli_format("%d busy threads share %d CPU%s (%s).", engine->busy_threads,
                                   cpus, text_plural(cpus), cli_cpus(&engine->cpus));
    advise_count(finding, engine, cpus);
    return true;
}

/* The CPU time that it would have used with its CPUs to itself. */
static double wanted_load(const struct engine_symptoms *engine) {
    return fmin(engine->runnable, cpuset_count(&engine->cpus));
}

static bool throttled(struct finding *finding, const struct machine_symptoms *system,
                      const struct engine_symptoms *engine) {
    double quota = (double)engine->quota / 1000;
    if (engine->throttlings < 3 || engine->load > 0.9 * wanted_load(engine))
        return false;
    int count = plan_quota_threads(engine->quota, (struct replica){0, 0});
    finding->evidence =
        cli_format("A quota of %g CPU%s stopped its %d busy thread%s %lld times in %.1f s.", quota,
                   quota == 1 ? "" : "s", engine->busy_threads, text_plural(engine->busy_threads),
                   (long long)engine->throttlings, system->seconds);
    if (engine->busy_threads > count) {
        finding->loss = team_loss(engine->busy_threads, count);
        advise_count(finding, engine, count);
        return true;
    }
    finding->loss = 1 - engine->load / wanted_load(engine);
    finding->advice = cli_format("The count fits the quota. Raise that where it was set (docker "
                                 "--cpus, systemd's CPUQuota=), or lift it for now:");
    finding->fix = cli_format("echo %s | sudo tee %s",
                              text_glob("*/cpu.max", engine->quota_file) ? "max" : "-1",
                              cli_quote((char *[]){(char *)engine->quota_file, NULL}));
    return true;
}

static bool busy_neighbour(struct finding *finding, const struct machine_symptoms *system,
                           const struct engine_symptoms *engine) {
    double possible = fmin(wanted_load(engine), engine->quota ? (double)engine->quota / 1000 : 1e9);
    double idle = sum_over(system->idle, &engine->cpus), lacking = possible - engine->load;
    bool oversized = engine->busy_threads > 1 && engine->others_load > 0.5 &&
                     engine->busy_threads + engine->others_load > cpuset_count(&engine->cpus) + 0.5;
    if (engine->others_load < 0.25 || (!oversized && (lacking < 0.15 || idle > 0.5)))
        return false;
    char *who =
        engine->neighbour.load > engine->others_load / 4
            ? cli_format("%s (pid %d)", cli_safe(engine->neighbour.name), engine->neighbour.pid)
            : NULL;
    finding->evidence = cli_format(
        "Other programs use %.1f of its %d CPU%s%s%s, and its %d busy thread%s got %.1f.",
        engine->others_load, cpuset_count(&engine->cpus), text_plural(cpuset_count(&engine->cpus)),
        who ? ", above all " : "", who ? who : "", engine->busy_threads,
        text_plural(engine->busy_threads), engine->load);
    int count = (int)fmax(1, floor(cpuset_count(&engine->cpus) - engine->others_load + 0.2));
    if (engine->busy_threads > count) {
        finding->loss = team_loss(engine->busy_threads, count);
        advise_count(finding, engine, count);
        return true;
    }
    finding->loss = lacking / possible;
    finding->advice = cli_format(who ? "Stop that program, or lower its priority:" : "Find them:");
    finding->fix = who ? cli_format("renice -n 19 -p $(ls /proc/%d/task)", engine->neighbour.pid)
                       : cli_format("top -i");
    return true;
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
    advise_placement(finding, engine);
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
        advise_count(finding, engine, cpuset_count(&fast));
    else
        advise_placement(finding, engine);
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
            advise_placement(finding, engine);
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
    finding->advice = cli_format("Move the memory (migratepages comes with numactl):");
    finding->fix = cli_format("sudo migratepages %d %d %d", engine->pid, far, home);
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
    finding->advice = cli_format("Move it there:");
    finding->fix = cli_format("taskset -a -p -c %s %d", cli_cpus(&gpu->near), engine->pid);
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
    finding->advice =
        cli_format("Unless it is still loading, it lacks memory. Use a smaller model, "
                   "or end the largest other programs:");
    finding->fix = cli_format("ps -eo rss,pid,comm --sort=-rss | head");
    return true;
}

static void add(struct findings *findings, struct finding finding) {
    if (findings->count == FINDING_LIMIT)
        return;
    size_t at = findings->count++;
    for (; at && findings->list[at - 1].loss < finding.loss; at--)
        findings->list[at] = findings->list[at - 1];
    findings->list[at] = finding;
}

bool findings_engine_is_idle(const struct engine_symptoms *engine) {
    return engine->load < 0.1 && engine->runnable < 0.2 && engine->major_faults < 40;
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
    if (!engine || findings_engine_is_idle(engine)) {
        add(findings,
            (struct finding){
                "idle", engine ? engine->pid : 0, 1,
                engine ? cli_format("It used %.0f%% of a CPU in %.1f s, which shows nothing.",
                                    100 * engine->load, system->seconds)
                       : cli_format("No known engine was busy in %.1f s.", system->seconds),
                cli_format(engine
                               ? "Send it a long request, and meanwhile run:"
                               : "Send yours a long request, and meanwhile give its PID or name:"),
                engine ? cli_format("placectl doctor %d", engine->pid)
                       : cli_format("placectl doctor PID")});
        return;
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct finding finding = {.id = rules[i].id, .pid = engine->pid};
        if (rules[i].find(&finding, system, engine))
            add(findings, finding);
    }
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
            "power-saving", 0, follows_load ? 0.2 : 0.5,
            cli_format(
                follows_load
                    ? "The CPUs' energy preference is 'power', which keeps them slow."
                    : "The CPUs' governor is 'powersave', which holds the lowest frequency."),
            cli_format("Choose the performance governor:"),
            cli_format("echo performance | sudo tee /" CPU_DIR "/cpu*/cpufreq/scaling_governor")});
}

void findings_add_machine(struct findings *findings, const struct machine_symptoms *system) {
    const struct cpuset *online = &system->machine->online;
    double stolen = sum_over(system->stolen, online);
    double wanted = cpuset_count(online) - sum_over(system->idle, online) + stolen;
    if (stolen > 0.1 && stolen > 0.1 * wanted)
        add(findings, (struct finding){
                          "stolen-time", 0, stolen / wanted,
                          cli_format("The hypervisor withheld %.0f%% of the CPU time that this "
                                     "virtual machine asked for.",
                                     100 * stolen / wanted),
                          cli_format("Ask for dedicated CPUs, if the column 'st' stays high in:"),
                          cli_format("vmstat 1 10")});
    check_governor(findings, system);
}
