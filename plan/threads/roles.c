#include "plan/threads/roles.h"

/* Two sweeps, less a margin for their drift. */
#define TWO_SWEEPS (180 * NS_PER_MS)

static void give(struct thread *thread, enum role role, enum role_reason reason) {
    thread->decided.role = role;
    thread->decided.reason = reason;
}

static bool has_role(const struct thread *thread, enum role role) {
    return thread->decided.role == role;
}

static bool has_role_by_rule(const struct thread *thread) {
    return thread->seen.rule != RULE_NONE && thread->seen.rule != RULE_KEEP;
}

/* Whether neither a rule nor a library has settled the thread's role. */
static bool is_undetermined(const struct thread *thread) {
    return !has_role_by_rule(thread) && thread->seen.origin == ORIGIN_ENGINE;
}

void roles_assign(struct thread *thread) {
    const struct observed *seen = &thread->seen;
    const struct decided *decided = &thread->decided;
    bool like_a_host = seen->main || seen->launched || decided->runtime_host;
    if (seen->rule == RULE_HOST || seen->rule == RULE_WORKER)
        give(thread, seen->rule == RULE_HOST ? ROLE_HOST : ROLE_WORKER, REASON_RULE);
    else if (has_role_by_rule(thread))
        give(thread, ROLE_HELPER, REASON_RULE);
    else if (seen->origin != ORIGIN_ENGINE)
        give(thread, seen->origin == ORIGIN_POOL ? ROLE_WORKER : ROLE_HELPER, REASON_LIBRARY);
    else if (thread_pinned_by_engine(thread))
        give(thread, like_a_host ? ROLE_HOST : ROLE_WORKER, REASON_PIN);
    else if (decided->launch_host)
        give(thread, ROLE_HOST, REASON_LAUNCHES);
    else if (decided->runtime_host)
        give(thread, ROLE_HOST, REASON_RUNTIME);
    else if (decided->behaves_as_worker)
        give(thread, ROLE_WORKER, REASON_BEHAVIOUR);
    else
        give(thread, ROLE_HELPER, REASON_DEFAULT);
}

/* The last thread to call a runtime is a host, and so is any that called it about as recently. In
 * an engine that uses a GPU, launches decide instead. */
static void find_runtime_hosts(struct thread *threads) {
    int64_t latest = INT64_MAX;
    bool gpu = false;
    threads_each (thread, threads) {
        gpu |= thread->seen.launched;
        if (thread->seen.called_runtime && thread->history.since_call < latest)
            latest = thread->history.since_call;
    }
    threads_each (thread, threads)
        thread->decided.runtime_host = thread->seen.called_runtime && !gpu &&
                                       thread->history.since_call - latest < 500 * NS_PER_MS;
}

/* A pinned thread that started a pinned pool is its host, even if there are other hosts. */
static void promote_pool_creators(struct thread *threads) {
    threads_each (thread, threads) {
        struct thread *creator = thread_creator(thread);
        if (thread->decided.reason == REASON_PIN && has_role(thread, ROLE_WORKER) && creator &&
            creator->decided.reason == REASON_PIN && creator->site != thread->site)
            creator->decided.role = ROLE_HOST;
    }
}

/* How long a thread must launch to join or replace a host that has launched for `time`. */
static int64_t time_to_match(int64_t time) {
    return time * 3 / 4 > TWO_SWEEPS ? time * 3 / 4 : TWO_SWEEPS;
}

/* The longest that any host has launched, or -1 if none is active. A host that is busy without
 * launching counts as having launched for long. */
static int64_t longest_launching(struct thread *threads) {
    int64_t longest = -1;
    threads_each (thread, threads) {
        int64_t time = thread->seen.launched      ? thread->history.launching_for
                       : thread->history.busy_for ? 4000 * NS_PER_MS
                                                  : -1;
        if (has_role(thread, ROLE_HOST) && time > longest)
            longest = time;
    }
    return longest;
}

/* The first thread to launch is a host at once. Any other has to keep launching nearly as long as
 * the host has, which tells a second GPU's host from a thread that launches only for prompts. */
static void promote_launching_threads(struct thread *threads) {
    int64_t longest = longest_launching(threads);
    threads_each (thread, threads) {
        const struct history *history = &thread->history;
        bool unsampled =
            thread->seen.launched && !history->launching_for && !history->others_launch_for;
        bool launching = history->launching || unsampled;
        if (!is_undetermined(thread) || has_role(thread, ROLE_HOST) || !launching ||
            (longest >= 0 && history->launching_for < time_to_match(longest)))
            continue;
        thread->decided.launch_host = thread->decided.was_launch_host = true;
        roles_assign(thread);
        longest = longest < 0 ? history->launching_for : longest;
    }
}

/* A host that has stopped launching keeps its role until another host has taken over. */
static void demote_launching_threads(struct thread *threads) {
    bool taken_over = false;
    threads_each (thread, threads)
        taken_over |= has_role(thread, ROLE_HOST) && thread->history.launching;
    threads_each (thread, threads) {
        const struct history *history = &thread->history;
        if (taken_over && thread->decided.launch_host &&
            history->others_launch_for >= time_to_match(history->launching_for)) {
            thread->decided.launch_host = false;
            roles_assign(thread);
        }
    }
}

static bool is_computing(const struct thread *thread) {
    return thread->history.busy_for >= TWO_SWEEPS;
}

/* From here on, a site's `counted` is the number of its threads that compute, hosts aside. */
static void count_computing(struct thread *threads) {
    threads_each (thread, threads)
        thread->site->counted = 0;
    threads_each (thread, threads)
        thread->site->counted += is_computing(thread) && !has_role(thread, ROLE_HOST);
}

/* A pool's threads compute together. One busy thread among a site's sleepers is a heavy helper. */
static bool computes_in_pool(const struct thread *thread) {
    if (!is_computing(thread) || has_role(thread, ROLE_WORKER))
        return is_computing(thread);
    const struct site_history *site = thread->site;
    return has_role(thread, ROLE_HELPER) && is_undetermined(thread) &&
           (site->unrelated ? site->may_hold_pool : site->counted * 2 > site->live);
}

/* With a GPU the evidence must last longer than most prompts, whose threads compute on the CPU for
 * a moment and are no workers. */
static void find_workers_by_behaviour(struct thread *threads) {
    int64_t needed = 400 * NS_PER_MS;
    threads_each (thread, threads)
        if (has_role(thread, ROLE_HOST) && thread->seen.launched)
            needed = 1500 * NS_PER_MS;
    threads_each (thread, threads) {
        struct decided *decided = &thread->decided;
        bool was = decided->behaves_as_worker;
        if (has_role(thread, ROLE_HELPER) && !decided->drives_pool && !thread->history.launching)
            decided->behaves_as_worker =
                computes_in_pool(thread) && thread->history.busy_with_host >= needed;
        else if (thread->history.busy_with_host <= 0)
            decided->behaves_as_worker = false;
        if (was != decided->behaves_as_worker) {
            thread->site->starts_workers = !was && !thread->site->unrelated;
            roles_assign(thread);
        }
    }
}

static bool may_become_host(const struct thread *thread) {
    return thread && is_undetermined(thread) &&
           (has_role(thread, ROLE_HELPER) || thread->decided.reason == REASON_PIN);
}

/* The busy thread that started a busy pool; or else a thread that is busy along with a pool. */
static struct thread *find_pool_driver(struct thread *threads) {
    const struct site_history *pool = NULL;
    threads_each (thread, threads) {
        struct thread *creator = thread_creator(thread);
        if (!computes_in_pool(thread))
            continue;
        if (may_become_host(creator) && is_computing(creator))
            return creator;
        if (has_role(thread, ROLE_WORKER) || thread->site->counted > 1)
            pool = thread->site;
    }
    threads_each (thread, threads)
        if (pool && thread->site != pool && has_role(thread, ROLE_HELPER) &&
            may_become_host(thread) && is_computing(thread) && thread->site->counted == 1)
            return thread;
    return NULL;
}

/* The thread that drove the pool keeps that role between requests, until another takes over. */
static struct thread *update_pool_driver(struct thread *threads) {
    struct thread *driver = NULL;
    threads_each (thread, threads)
        if (thread->decided.drives_pool && may_become_host(thread))
            driver = thread;
    if (!driver || driver->history.idle_for >= TWO_SWEEPS) {
        struct thread *found = find_pool_driver(threads);
        driver = found ? found : driver;
    }
    return driver;
}

/* While nothing computes: the only pinned thread, if it has started others; else the thread that
 * started the pool; else the main thread. */
static struct thread *guess_host(struct thread *threads) {
    struct thread *pinned = NULL, *pool_creator = NULL, *main = NULL;
    int pins = 0;
    threads_each (thread, threads) {
        if (thread->decided.reason == REASON_PIN) {
            pinned = thread;
            pins++;
        }
        if (!pool_creator && has_role(thread, ROLE_WORKER) &&
            may_become_host(thread_creator(thread)))
            pool_creator = thread_creator(thread);
        if (thread->seen.main && may_become_host(thread))
            main = thread;
    }
    if (pins == 1 && pinned->seen.started_threads)
        return pinned;
    return pool_creator ? pool_creator : main;
}

static bool shows_engine(const struct thread *thread) {
    return thread->seen.launched || thread_pinned_by_engine(thread) ||
           (thread->decided.runtime_host && thread->history.busy_for) ||
           (computes_in_pool(thread) && thread->site->counted > 1);
}

bool roles_decide(struct thread *threads) {
    find_runtime_hosts(threads);
    threads_each (thread, threads)
        roles_assign(thread);
    promote_pool_creators(threads);
    promote_launching_threads(threads);
    demote_launching_threads(threads);
    count_computing(threads);
    find_workers_by_behaviour(threads);

    bool engine = false, has_host = false;
    threads_each (thread, threads) {
        engine |= shows_engine(thread);
        has_host |= has_role(thread, ROLE_HOST);
    }
    struct thread *driver = has_host ? NULL : update_pool_driver(threads);
    threads_each (thread, threads)
        thread->decided.drives_pool = thread == driver;
    struct thread *host = has_host || driver ? driver : guess_host(threads);
    if (host) {
        enum role_reason reason = driver ? REASON_DRIVES_POOL : REASON_NO_OTHER_HOST;
        give(host, ROLE_HOST, thread_pinned_by_engine(host) ? REASON_PIN : reason);
    }
    return engine || driver;
}
