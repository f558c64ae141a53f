/* What the placer writes to the log: moves and plans at `info`, and advice at `warn`. */
#pragma once

#include "plan/threads/advice.h"
#include "plan/threads/oversized.h"
#include "shim/placer/record.h"

/* What has been said already. Starts zeroed. */
struct report {
    uint64_t layout_hash;
    bool said_engine, said_plan_warnings, said_count, said_no_spare;
    bool said_lowered, said_follows_load, said_odd_quota;
    int lowered_to[RUNTIME_COUNT]; /* 0 while a team has its own count */
    int64_t advice_since;          /* 0 while there is none */
};

/* A line if the thread was `moved`, or has a new reason for its role. */
void report_thread(struct record *record, bool moved);
/* A line if the process has turned out to be an engine, and one if the layout has changed. */
void report_decision(struct report *report, const struct decision *decision, bool enabled);
/* One line if a limit could not be read. */
void report_machine(struct report *report, const struct machine *machine);
/* A line if a team `uses` fewer threads than it `asked` for, or has them back. */
void report_team(struct report *report, enum runtime_id id, int asked, int uses,
                 struct team_limit limit);
/* Gives each kind of advice once, when it has held for `delay`. */
void report_advice(struct report *report, const struct decision *decision, struct thread *threads,
                   int64_t delay);
/* Says once that a pool is too large, unless other advice on the count has been given. */
void report_oversized(struct report *report, const struct oversized_pool *pool);
