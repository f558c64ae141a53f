/* What a trace found, and how it is added up and shown. Times are nanoseconds. */
#pragma once

#include "shim/ctl/process/engine.h"
#include "shim/ctl/trace/stalls.h"

enum { BUCKET_COUNT = 16, LONG_STALL_US = 100, LONGEST_KEPT = 5, ADVICE_LIMIT = 4 };

struct preemptor {
    pid_t pid, tid;
    char name[THREAD_NAME_SIZE];
    char *role, *site; /* of the engine's own threads that lived to be asked about */
    bool heavy;
    uint64_t count, total, longest;
};

struct device_interrupt {
    int64_t number, count;
    char *name;
};

struct tally {
    struct engine engine; /* as last seen */
    const char *role;     /* of the watched threads */
    const char *missing;  /* why there is no BPF; NULL if there is */
    int64_t start, duration;
    struct cpuset cpus; /* where the watched threads ran */

    /* From /proc. */
    int64_t switches, waited, ran;
    int64_t suspects_ran;       /* the engine's other threads, where they may share those CPUs */
    int64_t quota, throttlings; /* the cgroup's, and how often it was enforced */
    struct device_interrupt *interrupts;
    size_t interrupt_count;

    /* From BPF. Bucket n holds the stalls under 2^(n+1) microseconds, and the last all the rest. */
    struct preemptor **preemptors;
    size_t preemptor_count;
    void *index;
    uint64_t count, total, long_count, lost, buckets[BUCKET_COUNT];
    struct stall longest[LONGEST_KEPT];
};

/* A stall_handler. */
void tally_add(const struct stall *stall, void *tally);
/* Gives the preemptors that are in `engine` their role and site. */
void tally_name_threads(struct tally *tally);
/* Finds the device interrupts that `cpus` served between two readings of /proc/interrupts. */
void tally_interrupts(struct tally *tally, char *before, char *after);
/* Puts the worst first. */
void tally_sort(struct tally *tally);

/* Whether the preemptor is a thread of the engine. */
bool tally_is_own(const struct tally *tally, const struct preemptor *preemptor);
/* Whether it is the idle task, which "preempts" a thread that the quota has stopped. */
bool tally_is_quota(const struct tally *tally, const struct preemptor *preemptor);
/* Whether the thread is not watched, and may run on a watched CPU. */
bool tally_is_suspect(const struct tally *tally, const struct engine_thread *thread);
static inline double tally_us(uint64_t nanoseconds) {
    return (double)nanoseconds / 1000;
}

/* Fills `advice` with one or more sentences, which the caller frees, and returns how many. */
size_t tally_advise(const struct tally *tally, char *advice[ADVICE_LIMIT]);
void tally_print(const struct tally *tally);
void tally_print_json(const struct tally *tally);
