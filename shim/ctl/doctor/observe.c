#include "shim/ctl/doctor/observe.h"

#include "plan/base/clock.h"
#include "plan/machine/gpus.h"
#include "plan/threads/libraries.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/doctor/threads.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/quota.h"
#include "shim/ctl/process/tasks.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DURATION (1700 * NS_PER_MS)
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

/* A program's children count as the program, since a compiler's are too brief to be seen. */
static void find_neighbour(struct engine_symptoms *engine, const struct totals *before,
                           const struct totals *after, double seconds) {
    static struct task task;
    for (size_t i = 0; i < after->processes.count; i++) {
        const struct process_entry *other = &after->processes.entries[i];
        double load =
            processes_load(&before->processes, other, seconds) +
            processes_children_load(&before->processes, &after->processes, other, seconds);
        if (other->pid == engine->pid || load <= engine->neighbour.load ||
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
    char *path = cli_format("/proc/%d/numa_maps", engine->pid), *line = NULL;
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

static void read_memory(struct engine_symptoms *engine, struct survey *survey) {
    survey->source.process = engine->pid;
    char *status = source_process_file(&survey->source, "status");
    const char *swapped = status ? procfs_field(status, "VmSwap") : NULL;
    engine->swapped_kib = swapped ? text_take_number(&swapped) : 0;
    /* The kernel walks every page for this file, so it is not read without need. */
    if (survey->machine.node_count > 1)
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

static void identify(struct engine_symptoms *engine) {
    struct engine placed;
    engine->placed = engine_ask(&placed, engine->pid, "state");
    engine->command = cli_quote(processes_restart_command(engine->pid));
    if (placed.team.live)
        engine->count_control = COUNT_BY_SET;
    else if (!engine->placed && (libraries_is_engine_name(engine->name) ||
                                 processes_maps(engine->pid, libraries_is_resizable)))
        engine->count_control = COUNT_BY_RESTART;
    else if (processes_maps(engine->pid, libraries_is_openmp))
        engine->count_control = COUNT_BY_OPENMP;
    engine_free(&placed);
}

static bool sum_up_engine(struct engine_symptoms *engine, const struct machine_symptoms *system,
                          const struct totals *before, const struct totals *after) {
    const struct process_entry *from = processes_find(&before->processes, engine->pid),
                               *to = processes_find(&after->processes, engine->pid);
    if (!from || !to || from->stat.started != to->stat.started)
        return false;
    memcpy(engine->name, to->stat.name, THREAD_NAME_SIZE);
    engine->load = processes_load(&before->processes, to, system->seconds);
    engine->major_faults = to->stat.major_faults - from->stat.major_faults;
    double own_load =
        (double)(after->own_time - before->own_time) / CLOCKS_PER_SEC / system->seconds;
    engine->others_load = -engine->load - own_load;
    cpuset_each (cpu, &engine->cpus)
        engine->others_load += 1 - system->idle[cpu];
    find_neighbour(engine, before, after, system->seconds);

    struct process_quota quota = quota_of(engine->pid);
    engine->quota = quota.thousandths;
    engine->throttlings += quota.throttlings;
    memcpy(engine->quota_file, quota.file, sizeof quota.file);
    return true;
}

/* With thousands of threads a sample takes long, and we must not become the neighbour. */
static void sample_threads(struct thread_samples *samples, const struct engine_symptoms *engines,
                           size_t count) {
    for (int64_t end = clock_now() + DURATION, left = SAMPLE_LIMIT; left-- > 0;) {
        int64_t began = clock_now();
        for (size_t i = 0; i < count; i++)
            threads_sample(&samples[i], engines[i].pid);
        int64_t now = clock_now(), pause = 4 * (now - began);
        if (now >= end)
            return;
        pause = pause < SAMPLE_PERIOD ? SAMPLE_PERIOD : pause < end - now ? pause : end - now;
        usleep((useconds_t)(pause / 1000));
    }
}

void observe(struct machine_symptoms *system, struct engine_symptoms *engines, size_t count,
             struct survey *survey) {
    static struct totals before, after;
    struct thread_samples *samples = cli_alloc(count * sizeof *samples);
    for (size_t i = 0; i < count; i++)
        engines[i].throttlings = -quota_of(engines[i].pid).throttlings;
    read_totals(&before);
    sample_threads(samples, engines, count);
    read_totals(&after);

    sum_up_machine(system, survey, &before, &after);
    for (size_t i = 0; i < count; i++) {
        struct engine_symptoms *engine = &engines[i];
        threads_sum_up(engine, &samples[i], system->seconds);
        free(samples[i].threads);
        if (!sum_up_engine(engine, system, &before, &after)) {
            engine->pid = 0;
            continue;
        }
        if (tasks_add_cpus(&engine->placeable, engine->pid))
            cpuset_fill(&engine->placeable);
        identify(engine);
        read_memory(engine, survey);
        find_gpu(engine, survey);
    }
    free(samples);
}
