/* The preloaded library's state, and its one lock.
 *
 * Whoever holds the lock reads no file, and calls nothing that could wait for the program: no
 * malloc, no loader, no pthread_create. So an allocator or a constructor may call a hook with its
 * own locks held. */
#pragma once

#include "shim/placer/placer.h"

#include <pthread.h>

/* A thread's record, with what is needed to start the thread. */
struct preload_record {
    struct record record;
    pthread_t handle;
    void *(*routine)(void *);
    void *argument;
    _Atomic uint32_t gate;
    _Atomic bool claimed; /* by the creator, to add it; or by the thread, to run without it */
    bool is_labelled;     /* see `struct local` */
    bool reads_own_wait;  /* as it ends, since it may end before any sweep */
};

static inline struct preload_record *preload_record_of(struct record *record) {
    return (struct preload_record *)record;
}

/* Initial-exec, so that reaching it never allocates. */
struct local {
    struct record *self;
    bool inside;       /* in our own code, so that a hook reached from there passes through */
    bool ended;        /* the thread's record is gone */
    pid_t vfork_child; /* that shares this memory, and has set a mask of its own */
    /* For calls.c and callers.c. `caller` is the thread's record once it has made a call. */
    struct record *caller;
    bool has_called;
    int call_depth;
    /* An adapter may label the threads that this one starts, to tell one pool from another. */
    bool labels_children, is_labelled;
    int saved_errno, saved_cancel;
    uint64_t saved_signals;
};
extern _Thread_local struct local local;
/* The GPU thunks count the thread's launches here. While it is NULL they take their slow path,
 * which calls thread_first_launch. */
extern _Thread_local _Atomic uint64_t *launch_counter;

/* A forked child of an active process starts again at its first hook, as most never call one. */
enum phase { PHASE_UNSTARTED, PHASE_FORKED, PHASE_STARTING, PHASE_INERT, PHASE_ACTIVE };

struct state {
    _Atomic enum phase phase;
    _Atomic bool constructed; /* our constructor has run, so a thread may be started */
    pid_t pid;
    bool is_launcher; /* the process starts ranks, and divides the machine among them */
    _Atomic bool has_launched;
    _Atomic uint64_t starts_begun;
    uint64_t starts_done;
    /* For each team, a bit for each `enum narrowing` that calls.c has told the placer of. */
    atomic_uint narrowings_told[RUNTIME_COUNT];
};
extern struct state state;
extern struct settings settings;
extern struct placer placer;
extern struct team_record team_records[RUNTIME_COUNT];
extern pthread_mutex_t state_mutex;

/* Whether this is a child that ran no fork handlers, and may share its parent's memory. */
bool state_is_foreign_child(void);

/* Enters our code: until state_step_out, hooks pass through, and signals and cancellation are
 * deferred. False if the hook must pass through instead. state_step_out restores errno. */
bool state_step_in(void);
void state_step_out(void);
/* For a thread that has stepped in. */
void state_lock(void);
void state_unlock(void);
/* Both at once. */
bool state_enter(void);
void state_leave(void);

/* For a forked child, whose lock may be held by a thread that it does not have. */
void state_reset_lock(void);
/* The path of the program; empty if it is unknown. */
const char *state_executable(void);
