#include "shim/core/requests.h"

#include "plan/base/mem.h"
#include "plan/threads/history.h"
#include "plan/threads/reasons.h"
#include "shim/base/kernel.h"
#include "shim/core/state.h"

#include <string.h>

/* Enough for two paths in which every byte is escaped. Only what is written becomes resident. */
enum { LINE_LIMIT = 8 * SITE_PATH_SIZE + 320, SETTINGS_LIMIT = 4 * CPUSET_TEXT_SIZE };

/* The part of the settings that a request can change lies before their store. */
#define CHANGEABLE_SIZE offsetof(struct settings, store)

/* What a trial found. `settings` is NULL while there is none. */
static struct {
    struct settings *settings;
    bool enabled;
} found;

/* A thread that is being started has its creator's old mask until the creator has added it. */
static void await_thread_starts(void) {
    uint64_t begun = state.starts_begun;
    for (int naps = 0; naps < 200 && state.starts_done < begun; naps++) {
        state_unlock();
        kernel_nap(50000);
        state_lock();
    }
}

static long long thousandths(int64_t part, int64_t span) {
    return span <= 0 ? 0 : part < span ? part * 1000 / span : 1000;
}

static void add_location(struct text *answer, const struct location *location) {
    text_add(answer, "\t");
    text_add_safe(answer, location->path, sizeof location->path);
    text_add(answer, "\t%llu", (unsigned long long)location->offset);
}

static void add_list(struct text *answer, const struct record_list *list) {
    records_each (record, list) {
        const struct thread *thread = &record->thread;
        struct sample sample = thread->history.sample;
        text_add(answer, "thread\t%d\t%s\t%d\t%lld\t%lld\t%s\t%s%s", record->tid,
                 reasons_role(thread), history_is_heavy(thread),
                 thousandths(sample.run, sample.span), thousandths(sample.wait, sample.span),
                 record->site->name, reasons_why(thread), reasons_remark(thread));
        add_location(answer, &record->site->code);
        add_location(answer, &record->site->creator);
        text_add(answer, "\t%d\n", record->kernel.moved);
    }
}

static void add_threads(struct text *answer) {
    add_list(answer, &placer.table.awake);
    add_list(answer, &placer.table.dormant);
    text_add(answer, "thread\t%d\thelper\t0\t0\t0\tlibplace\tlibplace's own thread\t\t0\t\t0\t0\n",
             kernel_tid());
}

/* A program reads back a default that we have lowered, but not a count that it gave itself, nor one
 * that it gives anew for each call. */
static void add_team(struct text *answer, const struct situation *situation, enum runtime_id id) {
    const struct team *team = &placer.teams.of[id], *pool = team_pool_of(&placer.teams, id);
    const struct team_decision *decision = &placer.decision.teams;
    struct levers levers = {team->levers.count, pool->levers.wait, team->levers.width};
    text_add(answer, "team\t%s\t%d\t%d\t", runtime_table[id].name,
             runtime_table[id].fits_requests ? team->unfitted : team->count,
             levers.count == LEVER_LIVE ? team_size(team) : team->count);
    reasons_team(answer, situation, decision, id);
    text_add(answer, "\t%s\t%d\t%d\t%s\t%s\t%s\t%d\n", reasons_wait(&placer.teams, decision, id),
             team_size(team), team->unfitted, runtime_lever_name(levers.count),
             runtime_lever_name(levers.wait), runtime_lever_name(levers.width),
             team_is_busy(team) || (id == decision->busiest && decision->busiest_computes));
}

static void add_teams(struct text *answer) {
    struct situation situation = placer_situation(&placer);
    enum runtime_id order[RUNTIME_COUNT];
    int count = team_order_by_load(&placer.teams, order);
    for (int i = 0; i < count; i++)
        add_team(answer, &situation, order[i]);
    if (oversized_is_certain(&placer.oversized)) {
        text_add(answer, "pool\t%s\t", runtime_table[placer.oversized.runtime].name);
        text_add_safe(answer, placer.oversized.site->library, LIBRARY_NAME_SIZE);
        text_add(answer, "\t%d\n", placer.oversized.threads);
    }
}

static bool follow_assignments(struct settings *changed, char *assignments, struct text *fault) {
    for (char *assignment; (assignment = text_split(&assignments, '\t'));) {
        *fault = text_in(fault->data, fault->size);
        if (!settings_change(changed, assignment, fault))
            return false;
    }
    *fault = text_in(fault->data, fault->size);
    if (!settings_fit(changed, &placer.allowed.cpus, NULL))
        return true;
    text_add(fault, "a LIST names none of its allowed CPUs, which are ");
    cpuset_format(fault, &placer.allowed.cpus);
    return false;
}

static struct settings *copy_settings(struct text *fault) {
    struct settings *copy = mem_alloc(CHANGEABLE_SIZE);
    if (!copy)
        text_add(fault, "out of memory");
    return copy ? memcpy(copy, &settings, CHANGEABLE_SIZE) : NULL;
}

/* Makes all of the changes or none. A plan that another thread is making meanwhile, without the
 * lock, is out of date when it is done, and is not used. */
static void change_settings(char *assignments, struct text *fault) {
    struct settings *changed = copy_settings(fault);
    if (changed && follow_assignments(changed, assignments, fault)) {
        bool acted = settings_any_on(&settings);
        memcpy(&settings, changed, CHANGEABLE_SIZE);
        placer_replan(&placer);
        if (settings_any_on(&settings) != acted)
            placer_switch(&placer, !acted);
    }
    mem_free(changed, CHANGEABLE_SIZE);
}

static void keep_trial(void) {
    struct settings *old = found.settings;
    found.settings = NULL; /* first: another thread may fork at any time */
    mem_free(old, CHANGEABLE_SIZE);
}

bool requests_forget_trial(bool enabled) {
    if (!found.settings)
        return enabled;
    /* These follow the program, and no request. */
    found.settings->gpu = settings.gpu;
    found.settings->stored = settings.stored;
    memcpy(&settings, found.settings, CHANGEABLE_SIZE);
    keep_trial();
    return found.enabled;
}

void requests_end_trial(void) {
    state_lock();
    bool enabled = requests_forget_trial(placer.enabled);
    settings_fit(&settings, &placer.allowed.cpus, NULL);
    placer_replan(&placer);
    placer_switch(&placer, enabled);
    state_unlock();
}

bool requests_only_reads(const char *request) {
    return !strcmp(request, "state") || !strcmp(request, "status");
}

static void carry_out(char *request, struct text *fault) {
    const char *verb = text_split(&request, '\t');
    if (!strcmp(verb, "on") || !strcmp(verb, "off")) {
        placer_switch(&placer, !strcmp(verb, "on"));
    } else if (!strcmp(verb, "set")) {
        change_settings(request, fault);
    } else if (!strcmp(verb, "trial") && !request) {
        found.enabled = placer.enabled;
        found.settings = copy_settings(fault);
    } else if (!strcmp(verb, "keep")) {
        keep_trial();
    } else {
        text_add(fault, "the library does not know this request");
    }
    await_thread_starts();
}

struct text requests_answer(struct sweep *sweep, char *request) {
    char cause[300];
    struct text fault = TEXT(cause);
    bool status = !strcmp(request, "status");
    sweep_find_threads(sweep, true);
    state_lock();
    if (!requests_only_reads(request))
        carry_out(request, &fault);
    placer_decide(&placer); /* takes in the latest counts and widths */
    size_t size =
        (size_t)(table_count(&placer.table) + 2 + RUNTIME_COUNT) * LINE_LIMIT + SETTINGS_LIMIT;
    char *buffer = mem_alloc(size);
    struct text answer = buffer ? text_in(buffer, size) : (struct text){0};
    if (buffer) {
        if (fault.length)
            text_add(&answer, "error\t%s\n", cause);
        text_add(&answer, "state\t%d\t%d\t%u\n", placer.enabled && !placer.failed,
                 placer.decision.engine, placer.moves);
        add_teams(&answer);
        settings_describe(&answer, "setting\t", &settings);
        if (status)
            add_threads(&answer);
        text_add(&answer, "end\n");
    }
    state_unlock();
    return answer;
}
