#include "shim/ctl/doctor/threads.h"

#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/tasks.h"

#include <stdlib.h>
#include <sys/param.h>

/* Workers that sleep when they have no work do so after each parallel loop, which is shorter. */
#define LONG_TURN (4 * NS_PER_MS)

/* /proc lists threads in the same order each time, so the search starts at `hint`. */
static struct sampled_thread *find_or_add(struct thread_samples *samples, const struct task *task,
                                          size_t hint) {
    for (size_t i = 0; i < samples->count; i++)
        if (samples->threads[(hint + i) % samples->count].tid == task->tid)
            return &samples->threads[(hint + i) % samples->count];
    samples->threads = cli_grow(samples->threads, samples->count, sizeof *samples->threads);
    samples->threads[samples->count] = (struct sampled_thread){.tid = task->tid,
                                                               .first_sample = samples->samples,
                                                               .first_run = task->run,
                                                               .first_wait = task->wait,
                                                               .first_sleeps = task->sleeps};
    return &samples->threads[samples->count++];
}

void threads_sample(struct thread_samples *samples, pid_t pid) {
    size_t count;
    struct task *tasks = tasks_read_all(pid, &count);
    for (size_t i = 0; i < count; i++) {
        const struct task *task = &tasks[i];
        struct sampled_thread *thread = find_or_add(samples, task, i);
        thread->last_sample = samples->samples;
        thread->last_cpu = task->last_cpu;
        thread->run = task->run - thread->first_run;
        thread->wait = task->wait - thread->first_wait;
        thread->sleeps = task->sleeps - thread->first_sleeps;
        /* A worker that ends wakes its host, which takes its CPU and starts the next worker. The
         * old one then stays in the run queue for a whole time slice, with nothing left to do. */
        bool has_work = task->state == 'R' && !task->is_exiting;
        thread->runnable_on[samples->samples] = (int16_t)(has_work ? task->last_cpu + 1 : 0);
        cpuset_copy(&thread->cpus, &task->cpus);
    }
    samples->samples++;
    free(tasks);
}

/* The samples in which any of these threads was runnable. */
static int count_awake(const struct sampled_thread *threads, size_t count, int samples) {
    int awake = 0;
    for (int sample = 0; sample < samples; sample++) {
        bool any = false;
        for (size_t i = 0; i < count; i++)
            any |= threads[i].runnable_on[sample] != 0;
        awake += any;
    }
    return awake;
}

/* A light thread that queues behind a busy one is often runnable too, but it hardly runs, and it
 * sleeps. A worker that waits in sched_yield, as some OpenMP runtimes' do, hardly runs either, but
 * is awake whenever its process is. */
static bool is_light(const struct sampled_thread *thread, const struct sampled_thread *busiest,
                     int samples, int process_awake) {
    bool lasted = thread->last_sample - thread->first_sample >= samples / 2;
    bool sleeps = count_awake(thread, 1, samples) * 10 <= process_awake * 9;
    return lasted && sleeps && thread->run * 6 < busiest->run;
}

static int by_value(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* A percentile of the samples in which any was runnable. */
static int count_at_work(int *runnable, int samples, int percentile) {
    qsort(runnable, (size_t)samples, sizeof *runnable, by_value);
    int idle = 0;
    while (idle < samples && !runnable[idle])
        idle++;
    return idle == samples ? 0 : runnable[idle + (samples - 1 - idle) * percentile / 100];
}

static void add_busy(struct engine_symptoms *engine, const struct sampled_thread *thread,
                     int *runnable, int samples) {
    for (int sample = 0; sample < samples; sample++) {
        if (!thread->runnable_on[sample])
            continue;
        runnable[sample]++;
        engine->runnable += 1.0 / samples;
        engine->on_cpu[thread->runnable_on[sample] - 1] += 1.0 / samples;
        cpuset_or(&engine->cpus, &thread->cpus);
    }
}

void threads_sum_up(struct engine_symptoms *engine, const struct thread_samples *samples,
                    double seconds) {
    if (!samples->count)
        return;
    const struct sampled_thread *busiest = samples->threads, *end = busiest + samples->count;
    for (const struct sampled_thread *thread = samples->threads; thread < end; thread++)
        busiest = thread->run > busiest->run ? thread : busiest;
    engine->busiest.tid = busiest->tid;
    engine->busiest.cpu = busiest->last_cpu;
    engine->busiest.run = (double)busiest->run / 1e9 / seconds;
    engine->busiest.wait = (double)busiest->wait / 1e9 / seconds;

    int runnable[SAMPLE_LIMIT] = {0};
    int64_t sleeps = 0, run = 0, wait = 0;
    int awake = count_awake(samples->threads, samples->count, samples->samples);
    for (const struct sampled_thread *thread = samples->threads; thread < end; thread++) {
        engine->waiting += (double)thread->wait / 1e9 / seconds;
        cpuset_or(&engine->allowed, &thread->cpus);
        if (!is_light(thread, busiest, samples->samples, awake)) {
            sleeps += thread->sleeps;
            run += thread->run;
            wait += thread->wait;
            add_busy(engine, thread, runnable, samples->samples);
        } else if (thread->run && thread->last_cpu == busiest->last_cpu) {
            engine->helpers_beside_it++;
            engine->helpers_load += (double)thread->run / 1e9 / seconds;
        }
    }
    engine->spins = run > sleeps * LONG_TURN;
    /* A tight quota freezes the engine for most samples, with some of its workers asleep. */
    bool frozen = engine->throttlings && wait > 2 * run;
    engine->busy_threads = count_at_work(runnable, samples->samples, frozen ? 100 : 75);
    /* In a Go program the host moves from thread to thread, so a thread that only runs the
     * scheduler by now may not count as light. It shows as one thread too many, but only part of
     * the time. */
    int cpus = cpuset_count(&engine->cpus);
    if (!frozen && cpus > 1 && engine->busy_threads == cpus + 1)
        engine->busy_threads = MAX(cpus, count_at_work(runnable, samples->samples, 40));
}
