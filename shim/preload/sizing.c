#include "shim/preload/sizing.h"

#include "plan/threads/team_size.h"
#include "shim/base/log.h"
#include "shim/placer/other_engines.h"
#include "shim/preload/state.h"

#include <errno.h>

static struct {
    bool in_use; /* a runtime has asked for the limits */
    struct team team;
    struct team_size size;
    struct team_limit logged; /* `threads` is 0 while the engine has its own count */
    bool warned;
    unsigned shrinks;
    struct peers peers;
} sizing;

void sizing_forget(void) {
    sizing = (__typeof__(sizing)){0};
}

const struct team *sizing_team(void) {
    return sizing.team.runtime ? &sizing.team : NULL;
}

unsigned sizing_count_shrinks(void) {
    return sizing.shrinks;
}

static enum mode mode_in_effect(void) {
    return placer.enabled && !placer.failed ? settings.threads_mode : MODE_OFF;
}

static bool follows_neighbours(void) {
    return mode_in_effect() == MODE_AUTO && sizing.team.live;
}

void sizing_update(void) {
    if (!sizing.in_use && !placer.decision.engine)
        return;
    const struct machine_cache *cache =
        mode_in_effect() ? placer_read_machine(&placer, false) : NULL;
    struct team_size *size = &sizing.size;
    struct team_situation situation = {.mode = cache ? mode_in_effect() : MODE_OFF,
                                       .settings = &settings,
                                       .machine = cache ? &cache->machine : NULL,
                                       .plan = cache ? &cache->plan : NULL,
                                       .allowed = &placer.allowed.cpus,
                                       .live_size = sizing.team.live ? sizing.team.now : 0};
    placer.team = team_size_decide(size, &placer.usage.cpus, &situation, placer.table.awake.first);
    placer.team_wants_usage = size->crowding.budget;
    team_set_limits((struct team_limits){size->live.threads, size->without_neighbours.threads,
                                         cache ? machine_core_count(&cache->machine) : 0,
                                         size->pinned_by_engine});
}

void sizing_need_limits(void) {
    if (!state_enter())
        return;
    sizing.in_use = true;
    sizing_update();
    state_leave();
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
        text_add(why, placer.enabled ? "as asked" : "switched off");
}

/* An engine may ask for one count for prompts and another for decoding, of which only one is past
 * the limit. So a line is due when the limit changes, and not for each request. */
static bool is_news(const struct team *team, struct team_limit limit) {
    if (team->now < team->asked)
        return team->now == limit.threads && limit.threads != sizing.logged.threads;
    return team->live && sizing.logged.threads && limit.threads != sizing.logged.threads;
}

static void log_size(const struct team *team) {
    struct team_limit limit = team->live ? sizing.size.live : sizing.size.without_neighbours;
    if (!is_news(team, limit))
        return;
    char buffer[300];
    struct text line = TEXT(buffer);
    bool lowered = team->now < team->asked;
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

void sizing_team_changed(const struct team *team) {
    if (!state_enter())
        return;
    log_size(team);
    sizing.shrinks += team->now < team->asked;
    /* numpy's OpenBLAS is often loaded beside the runtime that does the work. */
    if (team->live || !sizing.team.live || team->runtime == sizing.team.runtime)
        sizing.team = *team;
    state_leave();
}

bool sizing_after_sweep(void) {
    static struct cpuset cpus;
    struct team_size *size = &sizing.size;
    state_lock();
    struct crowding_window window = placer.usage.window;
    bool is_new = placer.usage.is_new, has_idle = placer.usage.has_idle;
    if (is_new)
        team_size_observe_load(size, &window);
    bool joins = follows_neighbours() && team_size_is_computing(size);
    cpuset_copy(&cpus, &placer.usage.cpus);
    state_unlock();

    window.engines = 1;
    if (is_new && joins)
        peers_join(&sizing.peers, &cpus, &window);
    else if (!joins)
        peers_leave(&sizing.peers);

    state_lock();
    if (is_new && has_idle) {
        window.threads = sizing.team.live
                             ? sizing.team.now
                             : advice_working_threads(&placer.team, placer.table.awake.first);
        team_size_observe_neighbours(size, &window, follows_neighbours(), (uint64_t)state.pid);
    }
    sizing_update();
    bool urgent = (has_idle || !is_new) && crowding_is_urgent(&size->crowding);
    state_unlock();
    return urgent;
}

void sizing_stop_sweeping(void) {
    peers_leave(&sizing.peers);
}
