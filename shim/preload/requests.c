#include "shim/preload/requests.h"

#include "plan/base/mem.h"
#include "plan/threads/roles.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"
#include "shim/placer/sweep.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

#include <string.h>

/* Enough for two paths in which every byte needs escaping. Only what is written
 * becomes resident. */
enum { LINE_LIMIT = 8 * SITE_PATH_SIZE + 320 };

/* A thread that is being born has its creator's old mask until the creator has taken it in. */
static void await_births(void) {
    uint64_t begun = state.births_begun;
    for (int naps = 0; naps < 200 && state.births_done < begun; naps++) {
        state_unlock();
        kernel_nap(50000);
        state_lock();
    }
}

static void switch_to(bool enabled) {
    if (state.enabled != enabled)
        log_info("placement switched %s", enabled ? "on" : "off");
    state.enabled = state.switched_on = enabled;
    bounds_sweep(true);
    decide_all();
    await_births();
}

static int64_t thousandths(int64_t part, int64_t span) {
    return span <= 0 ? 0 : part < span ? part * 1000 / span : 1000;
}

static void add_location(struct text *answer, const struct location *location) {
    text_add(answer, "\t");
    text_add_safe(answer, location->path, sizeof location->path);
    text_add(answer, "\t%llu", (unsigned long long)location->offset);
}

static void add_threads(struct text *answer) {
    threads_each (thread) {
        const struct facts *facts = &thread->facts;
        const struct site *site = threads_site(thread);
        text_add(answer, "thread\t%d\t%s\t%d\t%lld\t%lld\t%s\t%s%s", thread->tid,
                 roles_name(facts->role), facts_heavy(facts),
                 (long long)thousandths(facts->sample.run, facts->sample.span),
                 (long long)thousandths(facts->sample.wait, facts->sample.span), site->name,
                 roles_explain(facts), roles_remark(facts));
        add_location(answer, &site->code);
        add_location(answer, &site->creator);
        text_add(answer, "\n");
    }
    text_add(answer, "thread\t%d\thelper\t0\t0\t0\tlibplace\tlibplace's own thread\t\t0\t\t0\n",
             kernel_tid());
}

static void add_team(struct text *answer) {
    const struct team *team = sizing_team();
    if (!team)
        return;
    text_add(answer, "team\t%s\t%d\t%d\t", team->runtime, team->asked, team->now);
    sizing_explain(answer);
    text_add(answer, "\n");
}

static void answer_request(struct text *answer, const char *request) {
    bool on = !strcmp(request, "on"), status = !strcmp(request, "status");
    if (on || !strcmp(request, "off"))
        switch_to(on);
    else if (!status && strcmp(request, "state") != 0)
        text_add(answer, "error\tthe library does not know this request\n");
    text_add(answer, "state\t%d\t%d\n", state.enabled && !state.given_up, state.engine);
    add_team(answer);
    if (status)
        add_threads(answer);
    text_add(answer, "end\n");
}

struct text answers_make(const char *request) {
    sweep_adopt(true);
    state_lock();
    size_t size = (size_t)(threads_count() + 2) * LINE_LIMIT;
    char *buffer = mem_alloc(size);
    struct text answer = buffer ? text_in(buffer, size) : (struct text){0};
    if (buffer)
        answer_request(&answer, request);
    state_unlock();
    return answer;
}
