/* One process at one moment, as the kernel and the library in it tell of it. status, doctor, top
 * and metrics print these. The name and the library's words are the process's own choice. */
#pragma once

#include "plan/threads/runtime_table.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"
#include "shim/ctl/process/quota.h"

#include <string.h>

struct snapshot {
    pid_t pid;
    struct task_stat stat;      /* its counters, and the quota's, only grow */
    struct process_quota quota; /* which it may share with others */

    bool is_engine;
    bool is_hidden; /* what it has loaded may not be read */
    bool loaded[RUNTIME_COUNT];
    enum runtime_id runtime;       /* the first of those */
    bool needs_worker;             /* see runtime_needs_worker */
    bool has_width[RUNTIME_COUNT]; /* it has loaded what the runtime's `width_needs` */
    bool has_library;
    struct engine library; /* its `answer` is NULL if it gave none */

    char container[13], pod[37]; /* the short ID and the UID; empty if it is in none */
    uint64_t service;            /* the same for workers: one parent, name, runtime and cgroup */
};

struct snapshots {
    struct snapshot *list;
    size_t count;
};

/* Every engine and every process with the library. With a `pid`, that process, whatever it is, and
 * those of the others that are its children or its siblings. */
struct snapshots snapshots_take(pid_t pid);
/* The runtime of the pool or the busiest team that the library tells of, or else `runtime`. */
enum runtime_id snapshot_busiest(const struct snapshot *snapshot);
/* "container ID in pod UID", or as much as applies. The caller frees it. */
char *snapshot_place(const struct snapshot *snapshot);

/* The library's team for a runtime, or NULL. */
static inline const struct engine_team *snapshot_team(const struct snapshot *snapshot,
                                                      enum runtime_id id) {
    for (size_t i = 0; i < snapshot->library.team_count; i++)
        if (!strcmp(snapshot->library.teams[i].runtime, runtime_table[id].name))
            return &snapshot->library.teams[i];
    return NULL;
}
