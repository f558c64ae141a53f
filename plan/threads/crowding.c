#include "plan/threads/crowding.h"

#include <sys/param.h>

enum {
    /* Crowded windows before a cut. All but the first are short, so a neighbour's burst of an
     * eighth of a second changes nothing. */
    WINDOWS_BEFORE_CUT = 5,
    /* After a change of size, the first window still shows the old size. */
    WINDOWS_AFTER_RESIZE = 2,
};
#define GROWTH_DELAY (190 * NS_PER_MS)
#define TRIAL (1000 * NS_PER_MS)

/* A neighbour that shares a CPU with one of the team gets half of it, so 0.4 means that it did so
 * for most of the window. The gap between the two keeps the size from oscillating. */
static const double crowding_shortfall = 0.4, tolerated_shortfall = 0.3;

/* The threads that fit on so many CPUs. */
static int threads_on(double cpus) {
    return (int)(cpus + tolerated_shortfall);
}

static double free_cpus(const struct crowding_window *window) {
    return window->idle + window->run;
}

bool crowding_narrow_to_quota(struct crowding_window *window, int threads) {
    if (!window->has_idle || window->group_load <= 0 || threads >= window->cpus)
        return false;
    window->cpus = threads;
    window->idle = MIN(window->idle, MAX(0, threads - MAX(window->group_load, window->run)));
    window->niced = 0;
    return true;
}

bool crowding_is_parallel(const struct crowding_window *window) {
    double workers = window->run + window->wait - window->hosts;
    return workers > 0.1 && workers > window->hosts / 4;
}

bool crowding_is_full(const struct crowding_window *window) {
    double others = window->cpus - free_cpus(window);
    return window->has_idle && window->idle < tolerated_shortfall &&
           others > 1 - tolerated_shortfall;
}

/* Either the team cannot have a CPU for each thread, or it shares full CPUs with others and so the
 * waiting is spread among them. */
static bool lacks_cpus(const struct crowding_window *window) {
    return free_cpus(window) < window->threads - crowding_shortfall || crowding_is_full(window);
}

bool crowding_has_room(const struct crowding_window *window) {
    return window->has_idle && window->threads > 1 && !lacks_cpus(window);
}

/* Both signs are needed. Waiting alone may be a quota's throttling, and a lack of CPUs alone may be
 * a client that works while the engine pauses. */
bool crowding_is_crowded(const struct crowding_window *window) {
    return window->threads > 1 && crowding_is_parallel(window) &&
           window->wait > 0.15 * window->hosts && lacks_cpus(window);
}

/* How many more threads were runnable than there are CPUs. The scheduler shares CPUs evenly, so
 * every thread waits in the proportion that the team did. */
static int excess_threads(const struct crowding_window *window) {
    double excess = window->cpus * window->wait / (window->run + 0.01);
    return MAX(1, (int)(excess + 0.5));
}

/* Engines that see each other divide the CPUs evenly. Others keep what the scheduler gave them. */
static int fair_share(const struct crowding_window *window) {
    int even = (window->cpus + window->engines - 1 - window->rank) / window->engines;
    return MAX(1, threads_on(window->engines > 1 ? even : free_cpus(window)));
}

/* The neighbours may be engines that are about to shrink too, so this gives up no more than a fair
 * part. */
int crowding_first_cut(const struct crowding_window *window) {
    int enough = window->threads - excess_threads(window);
    return MIN(window->threads, MAX(fair_share(window), enough));
}

/* The neighbours did not yield, so the engines share the excess among themselves. */
static int later_cut(const struct crowding *crowding, const struct crowding_window *window) {
    int part = (excess_threads(window) + window->rank) / window->engines;
    return MAX(1, window->threads - MAX(part, crowding->cuts > 1));
}

static int count_neighbour_threads(const struct crowding_window *window) {
    return excess_threads(window) + window->cpus - window->threads;
}

static void shrink(struct crowding *crowding, const struct crowding_window *window) {
    bool in_trial = crowding->trial_left > 0;
    crowding->room_for = 0;
    /* Neighbours that yield are engines too, and get the time to make their own cuts. */
    if (window->engines == 1 &&
        count_neighbour_threads(window) < crowding->neighbour_threads * 0.9) {
        crowding->just_cut = false;
        crowding->cuts = 0;
    }
    if (++crowding->crowded_windows <
        (in_trial || crowding->just_cut ? WINDOWS_AFTER_RESIZE : WINDOWS_BEFORE_CUT))
        return;
    crowding->crowded_windows = 0;
    crowding->trial_left = 0;
    if (in_trial) {
        crowding->budget = crowding->budget_before_trial;
        crowding->failed_trials = MIN(crowding->failed_trials + 1, 2);
        return;
    }
    crowding->budget = crowding->cuts ? later_cut(crowding, window) : crowding_first_cut(window);
    crowding->neighbour_threads = count_neighbour_threads(window);
    crowding->just_cut = crowding->budget < window->threads && window->engines == 1;
    crowding->cuts++;
}

/* Random, so that two engines seldom take the same idle CPU at once. */
static int64_t draw_delay(struct crowding *crowding) {
    crowding->seed = crowding->seed * UINT64_C(6364136223846793005) + 1;
    int64_t delay = GROWTH_DELAY + GROWTH_DELAY * (int64_t)(crowding->seed >> 54) / 1024;
    return delay << crowding->failed_trials;
}

static void grow(struct crowding *crowding, const struct crowding_window *window) {
    int fitting = threads_on(free_cpus(window) + window->niced);
    if (fitting <= crowding->budget) {
        crowding->room_for = 0;
        return;
    }
    if (!crowding->room_for)
        crowding->delay = draw_delay(crowding);
    crowding->room_for += window->span;
    /* A niced program yields only to its own cgroup and session, so a trial at its cost may keep
     * failing, and is then made seldom. */
    bool doubtful = crowding->failed_trials && threads_on(free_cpus(window)) <= crowding->budget;
    if (crowding->room_for < crowding->delay * (doubtful ? 16 : 1))
        return;

    crowding->budget_before_trial = crowding->budget;
    crowding->budget = fitting < window->cpus ? fitting : 0;
    crowding->trial_left = TRIAL;
    crowding->room_for = 0;
}

void crowding_observe(struct crowding *crowding, const struct crowding_window *window) {
    if (crowding_is_crowded(window)) {
        /* Work that began before the last cut says nothing of the new size. */
        if (!crowding->budget || window->threads <= crowding->budget)
            shrink(crowding, window);
        return;
    }
    crowding->crowded_windows -= crowding->crowded_windows > 0;
    crowding->cuts = 0;
    crowding->just_cut = false;
    if (crowding->trial_left > 0 && (crowding->trial_left -= window->span) <= 0)
        crowding->failed_trials = 0;
    if (crowding->budget)
        grow(crowding, window);
}

bool crowding_is_urgent(const struct crowding *crowding) {
    return crowding->crowded_windows || crowding->just_cut || crowding->trial_left > TRIAL / 2;
}
