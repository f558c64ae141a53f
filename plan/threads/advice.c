#include "plan/threads/advice.h"

#include "plan/cpus/spare.h"

int advice_working_threads(const struct team_decision *teams, struct thread *threads) {
    int count = 0;
    threads_each (thread, threads)
        count += assign_needs_core(thread);
    return teams->per_call_size ? teams->per_call_size : count;
}

static void add_remedy(struct text *line, int count, const struct team_decision *teams,
                       struct thread *threads) {
    enum runtime_id id = RUNTIME_NONE;
    threads_each (thread, threads)
        if (assign_needs_core(thread) && thread->site->runtime)
            id = thread->site->runtime;
    id = id || !teams->busiest_computes ? id : teams->busiest;
    text_add(line, "; give it %d thread%s in all ", count, text_plural(count));
    if (teams->per_call_size)
        text_add(line, "(PLACE_THREADS=%d)", count);
    else
        text_add(line, "(%s)", runtime_table[id].count_by_hand);
}

/* Of two reasons to lower the count, the one that lowers it more is given. */
enum advice advice_find(struct text *line, const struct decision *decision,
                        struct thread *threads) {
    const struct team_decision *teams = &decision->teams;
    const struct layout *layout = &decision->layout;
    bool plans_workers =
        decision->placing && layout->settings->workers.mode == MODE_AUTO && !layout->bound_to_nodes;
    int planned = plans_workers ? layout->plan->advised_workers : CPU_LIMIT;
    int working = advice_working_threads(teams, threads), limit = teams->exceeded.threads;
    int workers = teams->per_call_size ? teams->per_call_size - 1 : layout->worker_count;
    if (limit && limit < working && limit <= planned + 1) {
        text_add(line, "the engine runs %d threads ", working);
        team_limit_explain(line, teams->exceeded);
        add_remedy(line, limit, teams, threads);
        return ADVICE_THREAD_COUNT;
    }
    if (workers > planned && (!teams->per_call_size || teams->suits_pins)) {
        text_add(line, "the engine runs %d worker%s where this machine suits %d", workers,
                 text_plural(workers), planned);
        add_remedy(line, planned + 1, teams, threads);
        if (layout->plan->leaves_socket_idle)
            text_add(line, ", or use every socket with PLACE_NODES=all");
        return ADVICE_THREAD_COUNT;
    }
    /* A runtime that computes on the CPU gains more from a worker than from a spare CPU. */
    bool lacks_spare = decision->placing && decision->aux_on && cpuset_empty(&layout->spare);
    if (lacks_spare && decision->team_is_busy && !teams->on_cpu) {
        text_add(line, "%s", spare_advice(&layout->settings->aux, layout->worker_count));
        return ADVICE_NO_SPARE_CPU;
    }
    return ADVICE_NONE;
}
