#include "plan/threads/contention.h"

#include <sys/param.h>

/* Longer than a quota's period, and than a neighbour's pause for input. */
#define CALM (400 * NS_PER_MS)
/* A sibling that serves a light load is seen at work only now and then. */
#define SIBLINGS_REMEMBERED (2000 * NS_PER_MS)
#define TRIAL (1000 * NS_PER_MS)
/* The scheduler itself may leave two spinning threads on one CPU for a window or two. */
enum { WINDOWS_BEFORE_SLEEP = 4, BACK_OFF_LIMIT = 4 };

/* A team goes at the pace of its slowest thread, so while it spins, what one thread loses counts
 * in a team of up to 20 or so. An equal neighbour takes half a CPU, and one of a tenth of the
 * weight about a fifth, which only a long spin makes up for. A team that sleeps is held to its
 * size, since each worker that is woken waits a little even on an idle machine. */
static bool is_contended(const struct contention *contention, const struct crowding_window *window,
                         bool spins_briefly) {
    double of_one = (spins_briefly ? 0.13 : 0.3) * MIN(1, window->run);
    double bearable = contention->sleeps ? 0.15 * window->run : of_one + 0.01 * window->run;
    return window->wait > MAX(0.05, bearable);
}

/* Sleeping can hide contention, or cause it: workers that are woken beside a weak neighbour queue
 * up on their host's CPU. So spinning is tried again after a calm, and a long spin now and then
 * without one, unless the neighbours are known to be engines. Each try that fails puts off the next
 * of its kind. */
static void try_spinning(struct contention *contention, bool blindly) {
    if (contention->calm_for >= CALM << contention->calm_tries)
        contention->calm_tries = MIN(contention->calm_tries + 1, BACK_OFF_LIMIT);
    else if (blindly && contention->worked_for >= TRIAL << 2 * contention->blind_tries)
        contention->blind_tries = MIN(contention->blind_tries + 1, BACK_OFF_LIMIT);
    else
        return;
    contention->sleeps = false;
    contention->worked_for = 0;
    contention->contended_windows = 0;
}

/* A worker that sleeps loses its CPU to a weak neighbour, and one that spins on does not. So pauses
 * count only on CPUs that are seen to be free. */
static double next_rest(double rest, const struct crowding_window *window) {
    if (window->has_idle && window->threads > 1)
        rest = crowding_has_room(window) ? rest + 0.25 : 0;
    return MAX(0, MIN(rest, 1 - window->hosts));
}

void contention_observe(struct contention *contention, const struct crowding_window *window,
                        bool spins_briefly) {
    bool beside_engine = window->engines > 1;
    /* With an engine for each CPU, a worker can only take time from a host. Beside any other
     * neighbour, to defer would give up the worker's share. */
    contention->defers = beside_engine && window->engines >= window->cpus;
    contention->siblings_left =
        beside_engine ? SIBLINGS_REMEMBERED : MAX(0, contention->siblings_left - window->span);
    /* A worker that is never idle, and never waits, has all the requests to itself. */
    if (window->hosts > 0.8 && window->wait < 0.05 * window->run)
        contention->siblings_left = 0;
    bool has_room = crowding_has_room(window);
    bool contended = is_contended(contention, window, spins_briefly);
    contention->rest = contended ? 0 : next_rest(contention->rest, window);
    /* Unless the CPUs are seen to be free, a pause says nothing of the neighbours, and the next
     * request must not pay for finding them again. */
    if (window->run + window->wait < 0.1 && !has_room)
        return;
    int64_t worked = (int64_t)((double)window->span * MIN(1, window->run));
    bool full = crowding_is_full(window) && window->niced < 0.5;
    contention->cpus_are_full = full;
    /* A quota's waits fall unevenly into the windows, so one calm window undoes only a part. Full
     * CPUs and another engine leave no doubt. */
    double evidence = !contended ? -0.5 : beside_engine && full ? WINDOWS_BEFORE_SLEEP : 1;
    contention->contended_windows =
        MAX(0, MIN(contention->contended_windows + evidence, WINDOWS_BEFORE_SLEEP));
    contention->calm_for += has_room ? window->span : worked;
    if (contended || full)
        contention->calm_for = 0;
    contention->worked_for += worked;
    if (contention->sleeps) {
        try_spinning(contention, !spins_briefly && !beside_engine);
    } else if (contention->contended_windows >= WINDOWS_BEFORE_SLEEP) {
        contention->sleeps = true;
        contention->worked_for = 0;
    } else if (contention->worked_for >= TRIAL) {
        contention->calm_tries = contention->blind_tries = 0;
    }
}
