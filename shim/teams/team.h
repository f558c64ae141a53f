/* What the files of the runtimes share: the last decision, and the way to report to the placer,
 * which keeps the teams (plan/threads/teams.h). Call without the lock. */
#pragma once

#include "plan/threads/teams.h"

/* The rest of the library, as the runtimes see it. Each is called on the engine's thread. */
struct team_observer {
    void (*first_call)(void); /* this thread is about to compute for the first time */
    struct team (*fit)(enum runtime_id id, int asked, struct unsafe_counts unsafe);
    void (*note_count)(enum runtime_id id, int asked, int now, enum team_count count);
    enum team_wait (*choose_waiting)(enum runtime_id id, bool can_follow);
};

void team_start(const struct team_observer *observer);
/* In a forked child. */
void team_forget(void);
/* With the lock held. */
void team_follow(const struct team_decision *decision);
/* Where to count the calling thread's calls; NULL for nowhere. */
void team_count_calls_in(_Atomic uint64_t *counter);

/* The count for a pool that is about to be made; see teams_count_at_start. */
struct team team_fit(enum runtime_id id, int asked, struct unsafe_counts unsafe);
/* Whether a variable of the user's sets the runtime's count, which then stays. */
bool team_keeps_count(enum runtime_id id);
/* The value for a runtime's own variable, or NULL if its default or the user's value stands. A
 * runtime may ask again, as from each of its threads, and always hears the same. */
const char *team_answer_count(enum runtime_id id, struct unsafe_counts unsafe);
/* The count for the step that the calling thread is about to compute. It takes the lock only when
 * the answer changes. */
int team_fit_step(enum runtime_id id, int asked);
/* The default that a team was lowered from, if it was lowered to `now`; else 0. */
int team_lowered_from(enum runtime_id id, int now);
/* A team that was lowered has its default back. */
void team_restore(enum runtime_id id);
/* Whether the engine has pinned threads of its team. */
bool team_is_pinned(void);
/* Whether the user has told OpenMP to bind threads, which also confines the thread that loads it.
 */
bool team_is_bound_by_openmp(void);

enum idling team_idling(void);
/* Whether a variable of the user's sets the runtime's waiting, which then stays. */
bool team_keeps_waiting(enum runtime_id id);
/* How a team whose waiting is in our hands should wait. For a runtime that can change it at any
 * time, the answer is to follow team_idling. */
enum team_wait team_choose_waiting(enum runtime_id id, bool can_follow);

/* One turn of a spin. */
static inline void team_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}
