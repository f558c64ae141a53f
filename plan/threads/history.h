/* Turns a thread's samples into its history, and teaches its site. It decides nothing. */
#pragma once

#include "plan/threads/thread.h"

/* Gives a new thread what its site has learned. */
void history_begin(struct thread *thread);
void history_end(struct thread *thread);
/* Teaches the site that one of its threads ran for `run` of its whole `life`. */
void history_observe_exit(struct thread *thread, int64_t now, int64_t life, int64_t run);
/* Takes in one thread's sample. */
void history_observe(struct thread *thread, struct sample sample, uint64_t seed);
/* Once all threads have their sample: what follows from comparing them. */
void history_compare(struct thread *threads);

bool history_worked_lately(const struct thread *thread);
/* Whether it is a plain helper that has not run for a second, and so matters to no decision. */
bool history_is_asleep(const struct thread *thread);
/* Only helpers are either, and a helper may be neither yet. */
bool history_is_heavy(const struct thread *thread);
bool history_is_light(const struct thread *thread);
