#include "plan/threads/oversized.h"

#include <sys/param.h>

/* How long a pool must be too large before we say so. A burst at start-up is shorter. */
#define CERTAIN (1500 * NS_PER_MS)
/* Under a tight quota, a thread of a large pool can go for many sweeps without a turn. */
#define LATELY (1000 * NS_PER_MS)

struct tally {
    int threads, creators;
    double run, wait; /* in CPUs */
};

static bool is_at_work(const struct thread *thread) {
    return thread->history.sample.span > 0 && thread->history.asleep_for < LATELY;
}

/* Threads are listed oldest first, so those of one creator mostly follow each other. */
static struct tally add_up(const struct site_history *site, struct thread *threads) {
    struct tally tally = {0};
    uint64_t creator = 0;
    threads_each (thread, threads) {
        struct sample sample = thread->history.sample;
        if (thread->site != site || !is_at_work(thread))
            continue;
        tally.creators += !tally.threads++ || thread->creator_id != creator;
        creator = thread->creator_id;
        tally.run += (double)sample.run / (double)sample.span;
        tally.wait += (double)sample.wait / (double)sample.span;
    }
    return tally;
}

/* Returns the size of the site's pool, or 0 if an adapter already keeps it within the limit. An
 * OpenMP pool is always counted, since a library may ask for more threads than the default that we
 * have fitted. OpenMP has a pool for each thread that calls it, so we take their mean size. */
static int find_size(const struct site_history *site, struct tally tally, const struct teams *teams,
                     const struct team_decision *decision) {
    const struct team *team = &teams->of[site->runtime];
    if (runtime_table[site->runtime].is_openmp)
        return tally.threads / tally.creators + 1;
    bool is_fitted =
        team->levers.width || (team->count && team->count <= decision->lasting.threads);
    return is_fitted ? 0 : tally.threads;
}

/* On OpenMP, the setting that counts is that of the runtime which began the region. OpenMP's own
 * variable helps only if its default is what the pool has. */
static enum runtime_id find_runtime(const struct site_history *site, int size,
                                    const struct teams *teams) {
    if (!runtime_table[site->runtime].is_openmp)
        return site->runtime;
    enum runtime_id user = runtime_of_file(site->library);
    return user || teams->of[site->runtime].count < size ? user : site->runtime;
}

void oversized_observe(struct oversized_pool *pool, const struct teams *teams,
                       const struct team_decision *decision, struct thread *threads, int64_t span) {
    struct team_limit limit = decision->lasting;
    double most = 0.1; /* in CPUs; a pool that uses less slows nobody */
    bool found = false;
    threads_each (thread, threads)
        thread->site->counted = 0;
    threads_each (thread, threads) {
        struct site_history *site = thread->site;
        /* Each site is looked at once, when its count reaches the limit. */
        if (!is_at_work(thread) || ++site->counted != limit.threads || !*site->library)
            continue;
        struct tally tally = add_up(site, threads);
        int size = find_size(site, tally, teams, decision);
        /* Threads that seldom wait for a CPU do no harm, however many they are. */
        if (size <= limit.threads || tally.run < most || tally.wait < tally.run / 2)
            continue;
        found = true;
        most = tally.run;
        *pool = (struct oversized_pool){pool->seen_for, site, find_runtime(site, size, teams), size,
                                        limit};
    }
    span = MIN(span, CERTAIN / 3); /* so that one long window cannot decide alone */
    pool->seen_for =
        found ? MIN(pool->seen_for + span, 2 * CERTAIN) : MAX(pool->seen_for - span, 0);
}

bool oversized_is_certain(const struct oversized_pool *pool) {
    return pool->seen_for >= CERTAIN;
}

void oversized_explain(struct text *line, const struct oversized_pool *pool) {
    const struct runtime *runtime = &runtime_table[pool->runtime];
    text_add_safe(line, pool->runtime ? runtime->name : pool->site->library, LIBRARY_NAME_SIZE);
    text_add(line, " runs %d threads ", pool->threads);
    team_limit_explain(line, pool->limit);
    text_add(line, ", and libplace cannot lower that; give it %d (%s)", pool->limit.threads,
             pool->runtime ? runtime->count_by_hand : "that library's own option for threads");
}
