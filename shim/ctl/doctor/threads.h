/* Samples an engine's threads from /proc, and works out how many of them compute. Threads that live
 * for milliseconds have no totals to compare, so what counts is which are runnable at each sample.
 */
#pragma once

#include "shim/ctl/doctor/symptoms.h"

enum { SAMPLE_LIMIT = 48 };

struct sampled_thread {
    pid_t tid;
    int first_sample, last_sample, last_cpu;
    int64_t first_run, first_wait, first_sleeps, run, wait, sleeps;
    int16_t runnable_on[SAMPLE_LIMIT]; /* the CPU plus one; 0 if it was not runnable */
    struct cpuset cpus;
};

/* Starts zeroed. */
struct thread_samples {
    struct sampled_thread *threads;
    size_t count;
    int samples;
};

void threads_sample(struct thread_samples *samples, pid_t pid);
/* Fills in the symptoms that concern threads. A pure function. */
void threads_sum_up(struct engine_symptoms *engine, const struct thread_samples *samples,
                    double seconds);
