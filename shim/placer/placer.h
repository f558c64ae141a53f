/* Runs the pure decisions of plan/ over the thread table. Call with the lock held. */
#pragma once

#include "shim/placer/table.h"

struct decision {
    enum mask_kind kind;
    int seat;
    unsigned epoch; /* changes when the same kind comes to mean other CPUs */
    const struct layout *layout;
};

void decide_forget(void);

/* Decides every thread's role and seat, and applies the masks. */
void decide_all(void);
/* Says once each what the user could do better. For when the threads have had time to settle. */
void decide_advise(void);
struct decision decide_thread(const struct thread *thread);
/* The CPUs that PLACE_WORKER_COUNT shows to the engine, or NULL. */
const struct cpuset *decide_shown_cpus(void);
/* Whether `mask` is just those CPUs, which to the engine are all that there are. */
bool decide_is_shown(const struct cpuset *mask);
/* False if decide_all has a change of the machine to catch up with. */
bool decide_is_current(void);

/* Turns placement off for good, with one line. */
void decide_give_up(const char *what, const char *cause);
