#include "plan/threads/waiting.h"

#include <sys/param.h>

/* Longer than a quota's period, and than a neighbour's pause for input. */
#define CALM (400 * NS_PER_MS)
#define TRIAL (1000 * NS_PER_MS)
enum { WINDOWS_BEFORE_SLEEP = 2, RELAPSE_LIMIT = 4 };

/* A worker that is woken waits a little even on an idle machine, so a team that sleeps is held to a
 * looser measure than one that spins. */
static bool is_contended(const struct waiting *waiting, const struct crowding_window *window) {
    return window->wait > 0.05 && window->wait > (waiting->sleeps ? 0.15 : 0.1) * window->run;
}

/* Sleeping may remove the very contention that called for it. So each time that a return to
 * spinning brings it straight back, the next return is put off for twice as long. */
void waiting_observe(struct waiting *waiting, const struct crowding_window *window) {
    /* A pause says nothing of the neighbours, and the next request must not pay for finding them
     * again. */
    if (window->run + window->wait < 0.1)
        return;
    bool contended = is_contended(waiting, window);
    int64_t worked = (int64_t)((double)window->span * MIN(1, window->run));
    waiting->contended_windows = contended ? waiting->contended_windows + 1 : 0;
    waiting->calm_for = contended ? 0 : waiting->calm_for + worked;
    if (waiting->sleeps) {
        waiting->sleeps = waiting->calm_for < CALM << MAX(0, waiting->relapses - 1);
        waiting->spun_for = 0;
    } else if (waiting->contended_windows >= WINDOWS_BEFORE_SLEEP) {
        waiting->sleeps = true;
        waiting->relapses = MIN(waiting->relapses + 1, RELAPSE_LIMIT + 1);
    } else if ((waiting->spun_for += worked) >= TRIAL) {
        waiting->relapses = 0;
    }
}
