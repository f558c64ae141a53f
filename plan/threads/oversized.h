/* Finds a pool that has more threads at work than the lasting limit, and that no adapter fits. Its
 * user has to be told, or libplace would silently do nothing. */
#pragma once

#include "plan/threads/team_facts.h"
#include "plan/threads/thread.h"

/* Starts zeroed. oversized_observe writes it. */
struct oversized_pool {
    int64_t seen_for; /* grows while there is such a pool, and shrinks while there is none */
    const struct site_history *site;
    enum runtime_id runtime; /* whose setting would make it smaller; may be RUNTIME_NONE */
    int threads;
    struct team_limit limit;
};

/* Takes in the latest samples of the threads, which span this long. */
void oversized_observe(struct oversized_pool *pool, const struct teams *teams,
                       const struct team_decision *decision, struct thread *threads, int64_t span);
/* Whether it has lasted too long to be a burst, as when a model is loaded. */
bool oversized_is_certain(const struct oversized_pool *pool);
/* Adds a line that names the pool's library, the limit and the setting to change. */
void oversized_explain(struct text *line, const struct oversized_pool *pool);
