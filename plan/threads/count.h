/* The count: how many threads a pool gets. It follows the limits that last, and is decided once,
 * just before the pool starts, since a program may rely on a count that it has read back. */
#pragma once

#include "plan/threads/situation.h"
#include "plan/threads/team_facts.h"

/* Counts at which a runtime could fail. A field that is 0 stands for none. */
struct avoided_counts {
    int first, second;
};
#define NO_AVOIDED_COUNTS ((struct avoided_counts){0})
bool count_is_avoided(struct avoided_counts avoided, int count);

struct fitted_count {
    int unfitted, count;
    struct team_limit limit;
};

/* The limit that lasts, for threads that may use `cpus`. It narrows those to the ones that count.
 */
struct team_limit count_find_limit(const struct situation *situation, struct cpuset *cpus);
/* What the runtime would count for its default, on a thread that may use `cpus`. */
int count_default(const struct situation *situation, enum runtime_id id, const struct cpuset *cpus);
/* The count for a pool that would have `unfitted` threads, and is about to be made on a thread
 * that may use `cpus`, which are overwritten. In place of an avoided count, `auto` takes the next
 * higher one. */
struct fitted_count count_fit(const struct situation *situation,
                              const struct team_decision *decision, int unfitted,
                              struct avoided_counts avoided, struct cpuset *cpus);
