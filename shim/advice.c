#include "shim/advice.h"

#include "plan/cpus/spare.h"
#include "plan/threads/roles.h"
#include "shim/base/log.h"
#include "shim/placer/table.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

static const char *plural(int count) {
    return count == 1 ? "" : "s";
}

static void add_remedy(struct text *line, int threads) {
    const char *library = "";
    threads_each (thread)
        if (thread->facts.role == ROLE_WORKER && seats_wanted(&thread->facts))
            library = text_basename(threads_site(thread)->code.path);
    text_add(line, "; give it %d thread%s in all (", threads, plural(threads));
    if (sizing_is_live())
        text_add(line, "PLACE_THREADS=%d)", threads);
    else
        text_add(line, "%s)", roles_count_option(library));
}

/* The advice that lowers the count most comes first. */
static void find_advice(struct text *line, const struct layout *layout, bool aux_on) {
    struct team_limit limit = sizing_advice();
    int threads = sizing_working_threads();
    int workers = sizing_is_live() || !layout ? threads - 1 : layout->worker_count;
    int suited =
        layout && settings.workers.mode == MODE_AUTO ? layout->plan->advised_workers : CPU_LIMIT;
    if (limit.threads < threads && limit.threads <= suited + 1) {
        text_add(line, "the engine runs %d threads ", threads);
        team_limit_explain(line, limit);
        add_remedy(line, limit.threads);
    } else if (workers > suited && (!sizing_is_live() || sizing_suits_pins())) {
        text_add(line, "the engine runs %d worker%s where this machine suits %d", workers,
                 plural(workers), suited);
        add_remedy(line, suited + 1);
    } else if (layout && aux_on && cpuset_empty(&layout->spare) && !sizing_is_live()) {
        /* A runtime that computes on the CPU gains more from a worker than from a spare CPU. */
        text_add(line, "%s", spare_advice(&settings.aux));
    }
}

void advice_give(const struct layout *layout, bool aux_on) {
    static char buffer[300];
    static bool told_plan, told_count, told_spare;
    static int sweeps;
    for (int i = 0; layout && !told_plan && i < layout->plan->warning_count; i++)
        log_warn("%s", layout->plan->warnings[i]);
    told_plan |= layout != NULL;

    struct text line = TEXT(buffer);
    if (!told_count && state.engine && state.enabled)
        find_advice(&line, layout, aux_on);
    /* One host handing over to another looks like this for a moment. */
    sweeps = line.length ? sweeps + 1 : 0;
    if (!line.length || (sweeps < 2 && settings.sweep_ms))
        return;
    bool *told = text_starts(buffer, "the engine") ? &told_count : &told_spare;
    if (!*told)
        log_warn("%s", buffer);
    *told = true;
}
