/* What the adapters in shim/runtimes ask of the core about a team's count and its waiting, and what
 * they tell it. calls.h does the same for width. Call these without the lock, on any thread of the
 * engine's. Those that say so only touch the team's record, and are cheap enough for a hot path;
 * the others take the lock. */
#pragma once

#include "plan/threads/count.h"
#include "shim/placer/team_record.h"

/* Whether PLACE_THREADS or PLACE_WAIT is on. */
bool team_levers_are_on(void);
/* A library of this runtime has been loaded. */
void team_note_loaded(enum runtime_id id);
/* The adapter now holds those of `levers` that are not LEVER_NONE. `placectl status` shows them. */
void team_add_levers(enum runtime_id id, struct levers levers);
/* Something has made it unsafe to narrow this runtime's calls. From now on none is narrowed. */
void team_drop_width(enum runtime_id id);

/* The count for a pool that is about to be made. `asked` is 0 for the runtime's default. */
struct fitted_count team_fit(enum runtime_id id, int asked, struct avoided_counts avoided);
/* Records that the pool keeps its count, which is 0 for the runtime's default. */
void team_leave_count(enum runtime_id id, int count);
/* Whether the user has set the runtime's own variable for its count, which then stays. */
bool team_keeps_count(enum runtime_id id);
/* The value to give the runtime for that variable, or NULL if its default or the user's value
 * stands. A runtime may ask again, as from each of its threads, and always hears the same. */
const char *team_answer_count(enum runtime_id id, struct avoided_counts avoided);
/* If the team's default was lowered to `count`, the default that it would have had; otherwise 0.
 * It takes no lock. */
int team_lowered_from(enum runtime_id id, int count);
/* The program has set this count itself. It only touches the record. */
void team_report_count(enum runtime_id id, int count);

/* Whether the user has set the runtime's own variable for its waiting, which then stays. */
bool team_keeps_waiting(enum runtime_id id);
/* Records why the adapter cannot set the waiting. `why` must last, and follows "; " in `status`. */
void team_leave_waiting(enum runtime_id id, const char *why);
/* Whether PLACE_WAIT is on, and libplace is not switched off. */
bool team_sets_waiting(void);
/* How the workers of a pool should wait, if that cannot change once the pool has been made. */
enum idling team_fix_waiting(enum runtime_id id);
/* From now on the core keeps this word up to date. It must stay valid for good. */
void team_add_spin_word(enum runtime_id id, struct spin_word *word);

/* What idle workers should do for now, whether a thread that polls should nap, and whether the
 * engine has pinned threads of its team. These only touch the record. */
enum idling team_idling(enum runtime_id id);
bool team_pollers_nap(enum runtime_id id);
bool team_is_pinned(enum runtime_id id);
/* Whether the user has told OpenMP to bind its threads. That also confines the thread which loads
 * it, so that thread's mask says nothing of how many CPUs a pool will get. It takes no lock. */
bool team_is_bound_by_openmp(void);
