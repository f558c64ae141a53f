#include "shim/placer/team_events.h"

#include <sys/param.h>

void team_events_fitted(struct teams *teams, enum runtime_id id, struct fitted_count fitted,
                        struct team_record *record) {
    struct team *team = &teams->of[id];
    team->unfitted = fitted.unfitted;
    team->count = team->width = fitted.count;
    team->limit = fitted.limit;
    team->count_by_variable = false;
    record->usage = (struct team_usage){0};
}

/* A count that differs from the known one is the program's own choice. */
static bool take_in(struct team *team, const struct team_decision *decision,
                    struct team_usage usage) {
    bool was_narrowed = team->width < team->count;
    if (usage.count != team->count) {
        team->count_by_variable &= !team->count;
        team->unfitted = team->count = usage.count;
        team->limit = (struct team_limit){0};
    }
    team->called |= usage.width > 0;
    int width = usage.width ? usage.width : usage.count;
    struct team_limit limit = width_explain(decision, (struct width){width, usage.narrowing});
    /* The limit that narrowed the latest call may be gone by now. */
    if (width != team->width || limit.threads == width)
        team->width_limit = limit;
    team->width = width;
    return team->width < team->count && !was_narrowed;
}

unsigned team_events_take_in(struct teams *teams, const struct team_decision *decision,
                             const struct team_record *records, struct report *report) {
    unsigned narrowed = 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        struct team *team = &teams->of[id];
        struct team_usage usage = records[id].usage;
        if (!usage.count)
            continue;
        narrowed += take_in(team, decision, usage);
        if (usage.width)
            report_team(report, id, team->count, team->width, team->width_limit);
    }
    return narrowed;
}

/* The workers read these words all the time, so an unchanged one is not written again. */
static void write_spin_words(const struct team_record *record, bool pool_fits) {
    for (const struct spin_word *word = record->spin_words; word; word = word->next) {
        uint64_t spins = word->spins[record->idling];
        spins = pool_fits ? spins : MIN(spins, word->most_unless_pool_fits);
        if (*word->address != spins)
            *word->address = spins;
    }
}

void team_events_publish(struct team_record *records, const struct teams *teams,
                         const struct team_decision *decision) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        struct team_record *record = &records[id];
        if (!teams->of[id].loaded)
            continue;
        record->limits = width_limits_of(decision, &teams->of[id]);
        record->idling = decision->idling;
        record->pollers_nap = decision->pollers_nap;
        record->pinned = decision->pinned_by_engine;
        write_spin_words(record, decision->pool_fits[id]);
    }
}
