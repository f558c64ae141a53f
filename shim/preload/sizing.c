#include "shim/preload/sizing.h"

#include "shim/base/log.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/machine_cache.h"
#include "shim/placer/peers.h"
#include "shim/placer/table.h"
#include "shim/preload/lifecycle.h"
#include "shim/preload/state.h"

#include <errno.h>

/* A pause between two requests that is shorter than this changes nothing. */
#define PAUSE (1000 * NS_PER_MS)
#define QUOTA_PERIOD (250 * NS_PER_MS)
#define ADVISE_AFTER (1500 * NS_PER_MS)

static struct {
    struct team team;
    struct team_limit lasting, live;
    struct team_limit logged; /* threads is 0 while the engine has its own count */
    bool warned;
    bool pool_has_hosts_mask;

    struct crowding crowding;
    int64_t window_start, run, wait, host_demand;
    int64_t parallel_at, quota_at;
    bool has_peers;
    int64_t unhelped_for; /* crowded, with no way to resize */
    int unhelped_count;
} sizing;

/* The CPUs that count for the team. Apart from `sizing`, so that a fork need not clear it. */
static struct cpuset team_cpus;

void sizing_forget(void) {
    sizing = (__typeof__(sizing)){0};
}

const struct team *sizing_team(void) {
    return sizing.team.runtime ? &sizing.team : NULL;
}

bool sizing_is_live(void) {
    return sizing.team.live;
}

static bool is_automatic(void) {
    return settings.threads_mode == MODE_AUTO && state.enabled && !state.given_up;
}

/* An engine may confine its host, and with it the pool that inherits the mask. A host that is
 * confined alone, as OMP_PROC_BIND does it, says nothing of the team. */
static const struct cpuset *find_team_mask(bool *pinned) {
    const struct thread *host = NULL;
    int workers = 0, sharing = 0;
    threads_each (thread)
        if (thread->facts.runtime_host)
            host = thread;
    threads_each (thread) {
        const struct facts *facts = &thread->facts;
        *pinned |= facts->role != ROLE_HELPER && facts->pin >= 0;
        if (!host || facts->role != ROLE_WORKER || facts_creator(facts) != &host->facts)
            continue;
        workers++;
        sharing += cpuset_equal(&facts->own, &host->facts.own) &&
                   !(thread->moved && cpuset_single(&facts->own) >= 0);
    }
    if (workers)
        sizing.pool_has_hosts_mask = sharing == workers;
    return host && sizing.pool_has_hosts_mask ? &host->facts.own : bounds_allowed();
}

static void publish_limits(void) {
    struct team_limits limits = {0};
    cpuset_copy(&team_cpus, find_team_mask(&limits.pinned));
    sizing.lasting = TEAM_NO_LIMIT;
    if (is_automatic() && !world_load(false)) {
        const struct world *world = world_get();
        sizing.lasting = team_limit_find(&team_cpus, &world->machine, &world->plan, &settings);
        limits.machine_cores = machine_core_count(&world->machine);
    } else if (settings.threads_mode == MODE_GIVEN && state.enabled && !world_load(false)) {
        sizing.lasting = (struct team_limit){settings.threads, TEAM_SETTING, 0};
        limits.machine_cores = machine_core_count(&world_get()->machine);
    }
    if (!is_automatic())
        sizing.crowding = (struct crowding){0};
    int budget = sizing.crowding.budget;
    sizing.live = budget && budget < sizing.lasting.threads
                      ? (struct team_limit){budget, TEAM_NEIGHBOURS, 0}
                      : sizing.lasting;
    limits.lasting = sizing.lasting.threads;
    limits.live = sizing.live.threads;
    team_set_limits(limits);
}

void sizing_update(void) {
    if (sizing.live.threads || state.engine)
        publish_limits();
}

static struct team_limit limit_of(const struct team *team) {
    return team->live ? sizing.live : sizing.lasting;
}

void sizing_explain(struct text *why) {
    const struct team *team = &sizing.team;
    if (team->now < team->asked && team->now == sizing.logged.threads)
        team_limit_explain(why, sizing.logged);
    else if (team->now < team->asked)
        text_add(why, "lowered earlier");
    else if (!settings.threads_mode)
        text_add(why, "PLACE_THREADS is off");
    else
        text_add(why, state.enabled ? "as asked" : "switched off");
}

/* An engine may ask for one count for prompts and another for decoding, of which only one is past
 * the limit. So the lines follow the limit, and not each request. */
static void log_size(const struct team *team) {
    char buffer[160];
    struct text line = TEXT(buffer);
    struct team_limit limit = limit_of(team);
    bool lowered = team->now < team->asked;
    if (lowered ? team->now != limit.threads || team->now == sizing.logged.threads
                : !sizing.logged.threads || limit.threads == sizing.logged.threads || !team->live)
        return;
    text_add_safe(&line, program_invocation_short_name, 40);
    if (lowered) {
        text_add(&line, " runs %d threads ", team->asked);
        team_limit_explain(&line, limit);
        text_add(&line, "; using %d", team->now);
    } else {
        text_add(&line, " has its own count back: %d", team->asked);
    }
    log_line(sizing.warned ? LOG_INFO : LOG_WARN, "%s (%s)", buffer, team->runtime);
    sizing.warned = true;
    sizing.logged = lowered ? limit : (struct team_limit){0};
}

static void on_change(const struct team *team) {
    if (!state_enter())
        return;
    log_size(team);
    /* numpy is often loaded beside the runtime that does the work. */
    if (team->live || !sizing.team.runtime || !sizing.team.live ||
        team->runtime == sizing.team.runtime)
        sizing.team = *team;
    state_leave();
}

static void on_need_for_limits(void) {
    if (!state_enter())
        return;
    publish_limits();
    state_leave();
}

void sizing_start(void) {
    static const struct team_observer observer = {life_call_runtime, on_need_for_limits, on_change};
    team_start(&observer);
}

void sizing_add_load(bool host, int64_t run, int64_t wait) {
    sizing.run += run;
    sizing.wait += wait;
    sizing.host_demand += host ? run + wait : 0;
}

int sizing_working_threads(void) {
    if (sizing.team.live)
        return sizing.team.now;
    int count = 0;
    facts_each (thread, threads_facts())
        count += seats_wanted(thread);
    return count;
}

static bool was_parallel_lately(void) {
    return sizing.parallel_at && sizing.window_start - sizing.parallel_at < PAUSE;
}

bool sizing_suits_pins(void) {
    return was_parallel_lately() && sizing.team.now > 1 && !sizing.crowding.budget &&
           !sizing.has_peers && !sizing.unhelped_for;
}

struct team_limit sizing_advice(void) {
    if (sizing.unhelped_for >= ADVISE_AFTER)
        return (struct team_limit){sizing.unhelped_count, TEAM_NEIGHBOURS, 0};
    bool unhelped = !sizing.team.live && sizing.lasting.threads &&
                    sizing.lasting.threads < sizing_working_threads();
    return unhelped ? sizing.lasting : TEAM_NO_LIMIT;
}

static struct crowding_window close_window(int64_t now) {
    double span = (double)(now - sizing.window_start);
    struct crowding_window window = {.span = now - sizing.window_start,
                                     .cpus = cpuset_count(&team_cpus),
                                     .threads = sizing_working_threads(),
                                     .run = (double)sizing.run / span,
                                     .wait = (double)sizing.wait / span,
                                     .hosts = (double)sizing.host_demand / span,
                                     .engines = 1};
    sizing.window_start = now;
    sizing.run = sizing.wait = sizing.host_demand = 0;
    /* A team that was cut to one thread would compute in parallel if it could. */
    if (crowding_is_parallel(&window) || (sizing.crowding.budget && window.hosts > 0.2))
        sizing.parallel_at = now;
    return window;
}

static void observe(const struct crowding_window *window) {
    sizing.has_peers = window->engines > 1;
    if (is_automatic() && sizing.team.live) {
        sizing.crowding.seed += (uint64_t)(state.pid + window->span);
        crowding_observe(&sizing.crowding, window);
        sizing.unhelped_for = 0;
    } else if (crowding_is_crowded(window) && crowding_first_cut(window) < window->threads) {
        sizing.unhelped_for += window->span;
        sizing.unhelped_count = crowding_first_cut(window);
    } else {
        sizing.unhelped_for =
            sizing.unhelped_for > window->span ? sizing.unhelped_for - window->span : 0;
    }
}

bool sizing_measure(void) {
    static struct cpuset cpus;
    int64_t now = clock_now();
    state_lock();
    if (now - sizing.window_start < CROWDING_SHORTEST_WINDOW) {
        bool urgent = crowding_is_urgent(&sizing.crowding);
        state_unlock();
        return urgent;
    }
    struct crowding_window window = close_window(now);
    bool computing = state.engine && was_parallel_lately();
    bool measures = computing || sizing.crowding.budget,
         resizes = is_automatic() && sizing.team.live;
    bool reads_quota = resizes && now - sizing.quota_at >= QUOTA_PERIOD && window.hosts > 0;
    cpuset_copy(&cpus, &team_cpus);
    state_unlock();

    if (computing && resizes)
        neighbours_join(&window, &cpus);
    else
        neighbours_leave();
    bool measured = measures && neighbours_read_idle(&window, &cpus);
    int64_t quota = reads_quota ? world_read_quota() : -1;

    state_lock();
    if (quota >= 0) {
        sizing.quota_at = now;
        world_set_quota(quota);
    }
    if (measured)
        observe(&window);
    if (measured || quota >= 0)
        publish_limits();
    bool urgent = measured && crowding_is_urgent(&sizing.crowding);
    state_unlock();
    return urgent;
}
