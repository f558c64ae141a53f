/* A placed process: what the library says of its threads, joined with what the kernel says. */
#pragma once

#include "shim/ctl/common/tasks.h"

struct engine_thread {
    struct task task;
    const char *role, *site, *why;
    bool heavy;
    double load, wait; /* fractions of the last sweep */
    struct engine_place {
        const char *path;
        uint64_t offset;
    } code, creator;
};

struct engine {
    pid_t pid;
    bool enabled, is_engine;
    struct engine_team {
        const char *runtime, *why; /* NULL if no known runtime has computed */
        int asked, now;
    } team;
    struct engine_thread *threads; /* after a request for the status */
    size_t count;
    char *answer;
};

/* Sends a request of protocol.h. On false, client_fault says why. */
bool engine_ask(struct engine *engine, pid_t pid, const char *request);
/* The same, but exits on an error. */
void engine_demand(struct engine *engine, pid_t pid, const char *request);
/* Switches placement, or exits. */
void engine_switch(pid_t pid, bool on);
void engine_free(struct engine *engine);
/* The function that best names the thread's site, or "". Good until the next call. */
const char *engine_symbol(const struct engine *engine, const struct engine_thread *thread);
