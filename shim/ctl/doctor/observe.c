#include "shim/ctl/doctor/observe.h"

#include "plan/base/clock.h"
#include "plan/machine/gpus.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/survey.h"
#include "shim/ctl/doctor/remedy.h"
#include "shim/ctl/doctor/threads.h"
#include "shim/ctl/process/client.h"
#include "shim/ctl/process/tasks.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

/* No divisor of a quota's period, so that samples fall on every part of it. */
#define SAMPLE_PERIOD (37 * NS_PER_MS)

/* The counters at the start or at the end. */
struct totals {
    int64_t at;
    clock_t own_time;
    struct processes processes;
    struct cpu_times cpus[CPU_LIMIT];
};

static void read_totals(struct totals *totals) {
    char *stat = cli_alloc(TABLE_LIMIT), *rest = stat;
    struct cpu_times times;
    totals->processes = processes_list();
    totals->at = clock_now();
    totals->own_time = clock();
    files_read(AT_FDCWD, "/proc/stat", stat, TABLE_LIMIT);
    for (int cpu; (cpu = procfs_next_cpu(&rest, &times)) >= 0;)
        totals->cpus[cpu] = times;
    free(stat);
}

static void read_cpufreq(char value[32], struct survey *survey, const char *file) {
    int cpu = cpuset_next(&survey->machine.allowed, 0);
    const char *found = source_read(&survey->source, CPU_DIR "/cpu%d/cpufreq/%s", cpu, file);
    snprintf(value, 32, "%s", found ? found : "");
}

static void sum_up_machine(struct machine_symptoms *system, struct survey *survey,
                           const struct totals *before, const struct totals *after) {
    system->machine = &survey->machine;
    system->seconds = (double)(after->at - before->at) / 1e9;
    double ticks = system->seconds * (double)sysconf(_SC_CLK_TCK);
    for (int cpu = 0; cpu < CPU_LIMIT; cpu++) {
        const struct cpu_times *from = &before->cpus[cpu], *to = &after->cpus[cpu];
        /* A CPU that /proc/stat does not list, as under lxcfs, must not look busy. */
        system->idle[cpu] = to->idle ? fmin(1, (double)(to->idle - from->idle) / ticks) : 1;
        system->stolen[cpu] = (double)(to->stolen - from->stolen) / ticks;
    }
    read_cpufreq(system->governor, survey, "scaling_governor");
    read_cpufreq(system->frequency_driver, survey, "scaling_driver");
    read_cpufreq(system->energy_preference, survey, "energy_performance_preference");
}

static bool is_in_service(pid_t pid, const struct engine_symptoms *engine,
                          const struct observation *seen) {
    for (size_t i = 0; i < seen->count; i++)
        if (seen->engines[i].process.pid == pid)
            return seen->engines[i].process.service == engine->process.service;
    return false;
}

/* A program's children count as the program, since a compiler's are too brief to be seen. */
static void find_neighbour(struct engine_symptoms *engine, const struct observation *seen,
                           const struct totals *before, const struct totals *after) {
    static struct task task;
    double seconds = seen->system.seconds;
    for (size_t i = 0; i < after->processes.count; i++) {
        const struct process_entry *other = &after->processes.entries[i];
        double load =
            processes_load(&before->processes, other, seconds) +
            processes_children_load(&before->processes, &after->processes, other, seconds);
        if (load <= engine->neighbour.load || is_in_service(other->pid, engine, seen) ||
            !tasks_read(&task, other->pid, other->pid) || !cpuset_meets(&task.cpus, &engine->cpus))
            continue;
        engine->neighbour.pid = other->pid;
        engine->neighbour.load = load;
        memcpy(engine->neighbour.name, other->stat.name, THREAD_NAME_SIZE);
    }
}

/* Lines of numa_maps end in "N0=12 N1=3 kernelpagesize_kB=4". */
static void read_node_memory(struct engine_symptoms *engine) {
    static const char size_key[] = " kernelpagesize_kB=";
    char *path = cli_format("/proc/%d/numa_maps", engine->process.pid), *line = NULL;
    FILE *file = fopen(path, "re");
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        const char *page = strstr(line, size_key);
        int64_t page_kib = page ? text_number(text_trim((char *)page + strlen(size_key))) : 0;
        for (const char *at = line; page_kib > 0 && (at = strstr(at, " N"));) {
            at += 2;
            int64_t node = text_take_number(&at);
            if (node >= 0 && node < NODE_LIMIT && *at == '=' && ++at)
                engine->node_kib[node] += page_kib * text_take_number(&at);
        }
    }
    if (file)
        fclose(file);
    free(line);
    free(path);
}

static void read_memory(struct engine_symptoms *engine, struct survey *survey, enum look look) {
    survey->source.process = engine->process.pid;
    char *status = source_process_file(&survey->source, "status");
    const char *swapped = status ? procfs_field(status, "VmSwap") : NULL;
    engine->swapped_kib = swapped ? text_take_number(&swapped) : 0;
    /* The kernel walks every page for this file, so it is not read without need. */
    if (survey->machine.node_count > 1 && look == LOOK_CLOSE)
        read_node_memory(engine);
}

/* Only a GPU that its open files show, since a guess must not become a finding. */
static void find_gpu(struct engine_symptoms *engine, struct survey *survey) {
    static struct machine machine;
    if (!survey->machine.gpu_count)
        return;
    machine = survey->machine;
    machine.visible_count = 0;
    survey->source.is_engine = true;
    gpus_find_used(&machine, &survey->source, survey->settings);
    if (machine.visible_count)
        engine->gpu = &survey->machine.gpus[machine.visible[0]];
}

/* Brings the snapshot's counters up to date. False if the process has ended. */
static bool sum_up_counters(struct engine_symptoms *engine, double seconds,
                            const struct totals *before, const struct totals *after) {
    struct snapshot *process = &engine->process;
    const struct process_entry *from = processes_find(&before->processes, process->pid),
                               *to = processes_find(&after->processes, process->pid);
    if (!from || !to || to->stat.started != process->stat.started)
        return false;
    struct process_quota quota = quota_of(process->pid);
    engine->load = processes_load(&before->processes, to, seconds);
    engine->major_faults = to->stat.major_faults - from->stat.major_faults;
    engine->throttlings = quota.throttlings - process->quota.throttlings;
    engine->throttled =
        fmax(0, (double)(quota.throttled - process->quota.throttled) / 1e9 / seconds);
    process->stat = to->stat;
    process->quota = quota;
    return true;
}

static void examine(struct engine_symptoms *engine, const struct observation *seen,
                    const struct totals *before, const struct totals *after) {
    double seconds = seen->system.seconds;
    double own_load = (double)(after->own_time - before->own_time) / CLOCKS_PER_SEC / seconds;
    engine->others_load = -engine->load - own_load;
    cpuset_each (cpu, &engine->cpus)
        engine->others_load += 1 - seen->system.idle[cpu];
    find_neighbour(engine, seen, before, after);
    if (tasks_add_cpus(&engine->placeable, engine->process.pid))
        cpuset_fill(&engine->placeable);
}

/* Among many workers, each may be nearly idle while the service as a whole is not. */
static void survey_service(struct engine_symptoms *engine, const struct observation *seen) {
    for (const struct engine_symptoms *other = seen->engines; other < seen->engines + seen->count;
         other++) {
        if (other->process.service != engine->process.service)
            continue;
        engine->processes++;
        if (other == engine || !cpuset_meets(&other->cpus, &engine->cpus))
            continue;
        engine->workers += !symptoms_are_idle(other);
        engine->workers_load += other->load;
    }
    engine->node_cpus = cpuset_count(&seen->system.machine->online);
    remedy_read_environment(engine, processes_words(engine->process.pid, "environ"));
}

/* With thousands of threads a sample takes long, and we must not become the neighbour. */
static void sample_threads(struct thread_samples *samples, struct snapshots engines,
                           int64_t duration) {
    for (int64_t end = clock_now() + duration, left = SAMPLE_LIMIT; left-- > 0;) {
        int64_t began = clock_now();
        for (size_t i = 0; i < engines.count; i++)
            threads_sample(&samples[i], engines.list[i].pid);
        int64_t now = clock_now(), pause = 4 * (now - began);
        if (now >= end && left < SAMPLE_LIMIT - 1)
            return;
        usleep((useconds_t)(MAX(SAMPLE_PERIOD, MIN(pause, end - now)) / 1000));
    }
}

static struct snapshots find_engines(pid_t pid) {
    struct snapshots all = snapshots_take(pid), engines = {all.list, 0};
    for (size_t i = 0; i < all.count; i++)
        if (all.list[i].is_engine || all.list[i].pid == pid)
            engines.list[engines.count++] = all.list[i];
    return engines;
}

const struct observation *observe(pid_t pid, enum look look) {
    static struct totals before, after;
    static struct observation seen;
    struct survey *survey = survey_open(cli_settings(), NULL);
    survey_read(survey);
    if (look == LOOK_BRIEF)
        client_hurry();
    struct snapshots engines = find_engines(pid);
    struct thread_samples *samples = cli_alloc(engines.count * sizeof *samples);
    read_totals(&before);
    sample_threads(samples, engines, (look == LOOK_BRIEF ? 600 : 1700) * NS_PER_MS);
    read_totals(&after);

    sum_up_machine(&seen.system, survey, &before, &after);
    seen.engines = cli_alloc(engines.count * sizeof *seen.engines);
    for (size_t i = 0; i < engines.count; i++) {
        struct engine_symptoms *engine = &seen.engines[seen.count];
        engine->process = engines.list[i];
        engine->runtime = snapshot_busiest(&engine->process);
        engine->workers = 1;
        if (sum_up_counters(engine, seen.system.seconds, &before, &after)) {
            threads_sum_up(engine, &samples[i], seen.system.seconds);
            engine->spins &= !remedy_workers_sleep(engine); /* long work looks like spinning */
            seen.count++;
        }
        free(samples[i].threads);
    }
    for (struct engine_symptoms *engine = seen.engines; engine < seen.engines + seen.count;
         engine++) {
        survey_service(engine, &seen);
        if (symptoms_are_idle(engine))
            continue;
        examine(engine, &seen, &before, &after);
        read_memory(engine, survey, look);
        find_gpu(engine, survey);
    }
    free(samples);
    free(engines.list);
    return &seen;
}
