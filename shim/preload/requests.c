#include "shim/preload/requests.h"

#include "plan/base/mem.h"
#include "plan/threads/history.h"
#include "plan/threads/reasons.h"
#include "shim/base/kernel.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

#include <string.h>

/* Enough for two paths in which every byte is escaped. Only what is written becomes resident. */
enum { LINE_LIMIT = 8 * SITE_PATH_SIZE + 320 };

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
        text_add(answer, "\n");
    }
}

static void add_threads(struct text *answer) {
    add_list(answer, &placer.table.awake);
    add_list(answer, &placer.table.dormant);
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

struct text requests_answer(struct sweep *sweep, const char *request) {
    bool on = !strcmp(request, "on"), off = !strcmp(request, "off");
    bool status = !strcmp(request, "status");
    sweep_find_threads(sweep, true);
    state_lock();
    if (on || off) {
        placer_switch(&placer, on);
        sizing_update();
        await_thread_starts();
    }
    size_t size = (size_t)(table_count(&placer.table) + 2) * LINE_LIMIT;
    char *buffer = mem_alloc(size);
    struct text answer = buffer ? text_in(buffer, size) : (struct text){0};
    if (buffer) {
        if (!on && !off && !status && strcmp(request, "state") != 0)
            text_add(&answer, "error\tthe library does not know this request\n");
        text_add(&answer, "state\t%d\t%d\n", placer.enabled && !placer.failed,
                 placer.decision.engine);
        add_team(&answer);
        if (status)
            add_threads(&answer);
        text_add(&answer, "end\n");
    }
    state_unlock();
    return answer;
}
