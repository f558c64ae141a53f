/* A placed process: what the library says of its threads, joined with what the kernel says. */
#pragma once

#include "plan/threads/runtime_table.h"
#include "shim/ctl/process/tasks.h"

struct engine_thread {
    struct task task;
    const char *role, *site, *why;
    bool heavy, moved;
    double load, wait; /* fractions of the last sweep */
    struct engine_place {
        const char *path;
        uint64_t offset;
    } code, creator;
};

struct engine {
    pid_t pid;
    bool enabled, is_engine;
    int64_t changes;          /* of masks, counts and waiting, so far */
    const char *settings[16]; /* NAME=VALUE for each that can be changed, then NULL */
    struct engine_team {
        const char *runtime, *why;
        const char *wait; /* "spin", "sleep" or "unchanged" */
        int asked, now, width;
        int unfitted;         /* the count that it would have without the library */
        struct levers levers; /* that the library really holds */
        bool is_busy;         /* it has computed lately */
    } teams[RUNTIME_COUNT];   /* busiest first */
    size_t team_count;
    struct {
        const char *runtime, *library;
        int threads;
    } pool; /* one that is too large, and that the library cannot fit; else `threads` is 0 */
    struct engine_thread *threads; /* after a request for the status */
    size_t count;
    char *answer;
};

/* Sends a request of protocol.h. On false, client_fault says why. */
bool engine_ask(struct engine *engine, pid_t pid, const char *request);
/* The same, but exits on an error. */
void engine_demand(struct engine *engine, pid_t pid, const char *request);
/* The same, for a request whose answer is of no use. */
void engine_tell(pid_t pid, const char *request);
/* Switches placement, or says why it cannot. */
bool engine_switch(pid_t pid, bool on);
/* Changes settings, given as NAME=VALUE words up to a NULL. On false, client_fault says why. */
bool engine_set(struct engine *engine, pid_t pid, const char *const *assignments);
/* Its busiest team, if PLACE_THREADS can change that team's threads while it runs; else NULL. */
const struct engine_team *engine_live_team(const struct engine *engine);
/* Whether PLACE_WAIT can take effect in its busiest team while it runs. */
bool engine_waits_live(const struct engine *engine);
void engine_free(struct engine *engine);
/* The function that best names the thread's site, or "". Good until the next call. */
const char *engine_symbol(const struct engine *engine, const struct engine_thread *thread);
