/* The library's state, and its one lock.
 *
 * Whoever holds the lock calls nothing that could wait for the program: no malloc, no loader, no
 * pthread_create. So an allocator or a constructor may call a hook with its own locks held. */
#pragma once

#include "plan/settings/settings.h"

#include <sys/types.h>

struct thread;

/* Small and initial-exec: a launch reads it in two instructions, and reaching it
 * never allocates. */
struct local {
    _Atomic uint64_t *launches; /* first, for entries.S. NULL sends a launch down the slow path */
    _Atomic uint64_t unwatched_launches;
    struct thread *self;
    bool inside;    /* in our own code, so that a hook reached from there passes through */
    bool ended;     /* the thread's record is gone */
    pid_t chose_in; /* the vfork child, sharing this memory, that set a mask of its own */
    int saved_errno, saved_cancel;
    uint64_t saved_signals;
};
extern _Thread_local struct local local;

struct state {
    pid_t pid;
    bool enabled;     /* the switch */
    bool switched_on; /* by placectl */
    bool engine;      /* until then nothing is moved */
    bool given_up;    /* something of ours failed, and placement is off for good */
    bool main_ended;
    _Atomic uint64_t births_begun;
    uint64_t births_done;
};
extern struct state state;
extern struct settings settings;

/* Whether this is a child that ran no fork handlers, and may share its parent's memory. */
bool state_foreign(void);

/* Takes the lock, or says that the hook must pass through. state_leave restores errno. */
bool state_enter(void);
void state_leave(void);
/* For a thread that is already inside. */
void state_lock(void);
void state_unlock(void);
/* For a forked child, whose lock may be held by a thread that it does not have. */
void state_lock_afresh(void);
/* Being inside, without the lock: hooks pass through, signals and cancellation wait, and errno is
 * put back. */
bool state_step_in(void);
void state_step_out(void);
