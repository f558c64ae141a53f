/* The one line that tells the user what only they can improve. */
#pragma once

#include "plan/threads/decide.h"

enum advice { ADVICE_NONE, ADVICE_THREAD_COUNT, ADVICE_NO_SPARE_CPU };

/* The hosts and workers that compute. */
int advice_working_threads(const struct team_decision *teams, struct thread *threads);
enum advice advice_find(struct text *line, const struct decision *decision, struct thread *threads);
