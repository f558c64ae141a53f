/* Places the threads of one process, which may be the caller's own or another. It has no globals.
 *
 * There is one path: an event or a sweep updates the records, decide() turns them into
 * wanted masks, limits and waiting, affinity.c applies the masks, and team_events.c publishes the
 * rest. Call with the lock held. Functions that may release it, to read files, say so. */
#pragma once

#include "plan/threads/decide.h"
#include "plan/threads/oversized.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/machine_cache.h"
#include "shim/placer/process.h"
#include "shim/placer/report.h"
#include "shim/placer/team_events.h"
#include "shim/placer/usage.h"

#include <pthread.h>

struct placer_options {
    pid_t pid;
    const struct settings *settings;
    const struct cpuset *allowed; /* NULL for the mask of the calling, or else the main, thread */
    size_t record_size;           /* 0 for a plain struct record */
    pthread_mutex_t *lock;        /* NULL if only one thread uses the placer */
    struct team_record *teams;    /* one for each runtime; NULL for another process */
};

struct placer {
    struct placer_options options;
    bool enabled; /* the switch */
    bool failed;  /* no thread is moved any more; the teams keep their limits */
    bool machine_unreadable;
    bool said_shortage;
    bool uses_gpu;  /* a thread has launched GPU work */
    unsigned moves; /* masks that have been set, and teams that have been changed */
    /* As in struct situation. Set by the placer's user. */
    bool assume_engine, openmp_binds, runtime_reads_masks, pins_are_inherited;

    /* Written by the sweep. */
    bool measures_waits;
    int64_t ended_run; /* CPU time, not yet sampled, of threads that ended since the last sweep */

    struct process process;
    struct table table;
    struct affinities affinities;
    struct allowed_cpus allowed;
    struct machine_cache *cache;
    struct usage usage;
    struct oversized_pool oversized;
    struct teams teams;
    struct decision decision;
    struct report report;
    struct cpuset scratch;
};

/* For a zeroed placer. False if the process's mask cannot be read. */
bool placer_init(struct placer *placer, const struct placer_options *options);
void placer_lock(const struct placer *placer);
void placer_unlock(const struct placer *placer);

/* The machine as last read, or NULL if it has not been or the allowed CPUs have changed since. */
const struct machine_cache *placer_machine(const struct placer *placer);
/* The same, but reads it if need be. May release the lock. */
const struct machine_cache *placer_read_machine(struct placer *placer, bool ranked);
/* Says once that something could not be done for want of descriptors or memory. */
void placer_note_shortage(struct placer *placer, const char *what, int error);
/* Gives every thread its original mask, for good, with one line in the log. */
void placer_fail(struct placer *placer, const char *what, const char *cause);

/* What decide() would be given now. */
struct situation placer_situation(const struct placer *placer);
/* Decides for all threads, and applies nothing. May release the lock. */
const struct decision *placer_decide(struct placer *placer);
/* Decides for all threads, and applies their masks. May release the lock. */
void placer_place(struct placer *placer);
/* Applies one thread's mask under the last decision. */
void placer_apply(struct placer *placer, struct record *record);
/* Switches placement, and applies the masks. May release the lock. */
void placer_switch(struct placer *placer, bool on);

/* The settings have changed: plans again, and applies the masks. May release the lock. */
void placer_replan(struct placer *placer);

/* Adds a thread whose start was not seen. NULL if it is no thread of the process, or is our own, or
 * there is no room. */
struct record *placer_add_found(struct placer *placer, pid_t tid);
/* Adds a thread that has not run yet, in a reserved record, and applies its mask. It is expected to
 * report its exit. `began` is the time before it was started. May release the lock. */
void placer_add_started(struct placer *placer, struct record *record, struct site *site,
                        struct thread_start start, int64_t began);
/* Calls `wake` for a new thread while that is kept off the caller's CPU. False, with nothing done,
 * if it may start anywhere. */
bool placer_wake_elsewhere(struct placer *placer, struct record *record,
                           void (*wake)(struct record *));
/* The process is about to launch its first GPU work, so the plan has to take its GPU in. */
void placer_note_gpu(struct placer *placer);
/* The thread has launched GPU work, or has called a runtime. These may release the lock. */
void placer_note_launch(struct placer *placer, struct record *record);
void placer_note_call(struct placer *placer, struct record *record);
/* A library of this runtime has been loaded. It stays known to the process for good. */
void placer_note_runtime(struct placer *placer, enum runtime_id id);
/* The levers that the runtime's adapter holds now. May release the lock, as may the next three. */
void placer_note_levers(struct placer *placer, enum runtime_id id, struct levers levers);
/* The count for a pool that is about to be made on the thread `caller`, which may be NULL. `asked`
 * is 0 for the runtime's default. Unless it `may_lower`, the team keeps what it asks for. */
struct fitted_count placer_fit_team(struct placer *placer, enum runtime_id id, int asked,
                                    bool may_lower, struct avoided_counts avoided,
                                    const struct record *caller);
/* The user's variable gives the runtime this count. */
void placer_note_variable(struct placer *placer, enum runtime_id id, int count);
/* How the workers of a pool should wait, if that cannot change once it has been made. */
enum idling placer_fix_waiting(struct placer *placer, enum runtime_id id);
/* The runtime's waiting is not in our hands, for this reason. */
void placer_leave_waiting(struct placer *placer, enum runtime_id id, const char *why);
/* The thread has bound its memory to these NUMA nodes, a bit for each; or, with 0, to none. */
void placer_note_memory_nodes(struct record *record, uint64_t nodes);
/* Removes a thread that reports its exit, with its total times. May release the lock. */
void placer_remove_ended(struct placer *placer, struct record *record, int64_t run, int64_t wait);
