#include "plan/threads/roles.h"

/* Under two sweeps, with room for their drift. */
#define SHOWN (180 * NS_PER_MS)

static bool matches_any(const char *name, const char *const *globs) {
    while (*globs && !text_glob(*globs, name))
        globs++;
    return *globs;
}

/* The patterns allow for the hash that a Python wheel puts into a bundled library's name. */
bool roles_is_openmp(const char *file_name) {
    static const char *const runtimes[] = {"libgomp[.-]*", "libomp[.-]*", "libiomp5*", "libnvomp*",
                                           NULL};
    return matches_any(file_name, runtimes);
}

/* A library goes by the name that it was loaded under: conda's OpenBLAS is libcblas
 * or liblapack. */
enum origin roles_library(const char *file_name) {
    static const char *const services[] = {"libcuda.so*",  "libcudart[.-]*",  "libnvidia-*",
                                           "libcupti*",    "libnccl*",        "librccl*",
                                           "libamdhip64*", "libhsa-runtime*", "libjemalloc*",
                                           "libtcmalloc*", "libmimalloc*",    NULL};
    static const char *const pools[] = {"libtbb[.-]*",
                                        "lib*openblas*",
                                        "libblas[.-]*",
                                        "libcblas[.-]*",
                                        "liblapack[.-]*",
                                        "libblis*",
                                        "libmkl_*",
                                        "libggml-cpu*",
                                        "libggml-blas*",
                                        "libggml.so*",
                                        "libonnxruntime.so*",
                                        "onnxruntime_pybind*",
                                        NULL};
    if (matches_any(file_name, services))
        return ORIGIN_SERVICE;
    return roles_is_openmp(file_name) || matches_any(file_name, pools) ? ORIGIN_POOL
                                                                       : ORIGIN_ENGINE;
}

bool roles_sizes_pool(const char *file_name) {
    static const char *const runtimes[] = {
        "libstdc++*", "libc++*",       "libpython*", "libjvm*",     "libnode*",
        "libuv[.-]*", "libggml*",      "libllama*",  "libwhisper*", "libtorch*",
        "libc10*",    "*onnxruntime*", NULL};
    return matches_any(file_name, runtimes) || roles_library(file_name) == ORIGIN_POOL;
}

const char *roles_count_option(const char *file_name) {
    if (text_glob("*onnxruntime*", file_name))
        return "intra_op_num_threads";
    if (text_glob("lib*blas*", file_name))
        return "OPENBLAS_NUM_THREADS";
    return roles_is_openmp(file_name) ? "-t for llama.cpp or whisper.cpp, else OMP_NUM_THREADS"
                                      : "-t for llama.cpp or whisper.cpp";
}

enum origin roles_thread_name(const char *name) {
    static const char *const services[] = {"cuda-EvtHandlr", "cuda[0-9]*", NULL};
    return matches_any(name, services) ? ORIGIN_SERVICE : ORIGIN_ENGINE;
}

static void give(struct facts *thread, enum role role, enum role_reason reason) {
    thread->role = role;
    thread->reason = reason;
}

static bool is_ruled(const struct facts *thread) {
    return thread->rule != RULE_NONE && thread->rule != RULE_KEEP;
}

/* Whether the thread's role is open to what it does. */
static bool is_free(const struct facts *thread) {
    return !is_ruled(thread) && thread->origin == ORIGIN_ENGINE;
}

void roles_assign(struct facts *thread) {
    if (is_ruled(thread))
        give(thread,
             thread->rule == RULE_HOST     ? ROLE_HOST
             : thread->rule == RULE_WORKER ? ROLE_WORKER
                                           : ROLE_HELPER,
             REASON_RULE);
    else if (thread->origin != ORIGIN_ENGINE)
        give(thread, thread->origin == ORIGIN_POOL ? ROLE_WORKER : ROLE_HELPER, REASON_LIBRARY);
    else if (facts_pinned(thread))
        give(thread,
             thread->main || thread->launched || thread->runtime_host ? ROLE_HOST : ROLE_WORKER,
             REASON_PIN);
    else if (thread->launch_host)
        give(thread, ROLE_HOST, REASON_LAUNCHES);
    else if (thread->runtime_host)
        give(thread, ROLE_HOST, REASON_RUNTIME);
    else if (thread->behaves_as_worker)
        give(thread, ROLE_WORKER, REASON_BEHAVIOUR);
    else
        give(thread, ROLE_HELPER, REASON_REST);
}

/* How long a thread must launch to count beside, or in place of, one that has for `credit`. */
static int64_t to_rival(int64_t credit) {
    return credit * 3 / 4 > SHOWN ? credit * 3 / 4 : SHOWN;
}

/* The first launcher is a host at once. Any other has to keep it up nearly as long as the host has,
 * up to three seconds, which tells a second GPU's host from a prefill thread. */
static void promote_launchers(struct facts *threads) {
    int64_t senior = -1;
    facts_each (thread, threads) {
        int64_t credit = thread->launched   ? thread->launch_credit
                         : thread->busy_for ? 4000 * NS_PER_MS
                                            : -1;
        if (thread->role == ROLE_HOST && credit > senior)
            senior = credit;
    }
    facts_each (thread, threads) {
        if (!is_free(thread) || thread->role == ROLE_HOST || !thread->launching ||
            (senior >= 0 && thread->launch_credit < to_rival(senior)))
            continue;
        thread->launch_host = thread->was_launch_host = true;
        roles_assign(thread);
        senior = senior < 0 ? thread->launch_credit : senior;
    }
}

static void retire_launchers(struct facts *threads) {
    bool relieved = false;
    facts_each (thread, threads)
        relieved |= thread->role == ROLE_HOST && thread->launching;
    facts_each (thread, relieved ? threads : NULL) {
        if (thread->launch_host && thread->outlaunched >= to_rival(thread->launch_credit)) {
            thread->launch_host = false;
            roles_assign(thread);
        }
    }
}

static bool is_computing(const struct facts *thread) {
    return thread->busy_for >= SHOWN;
}

static void count_crews(struct facts *threads) {
    facts_each (thread, threads)
        thread->site->crew = 0;
    facts_each (thread, threads)
        thread->site->crew += is_computing(thread) && thread->role != ROLE_HOST;
}

/* A pool's threads compute together. One busy thread among a site's sleepers is a heavy helper. */
static bool in_crew(const struct facts *thread) {
    if (!is_computing(thread) || thread->role == ROLE_WORKER)
        return is_computing(thread);
    return thread->role == ROLE_HELPER && is_free(thread) && !thread->site->anonymous &&
           thread->site->crew * 2 > thread->site->live;
}

/* Beside a GPU's host the proof takes longer than a prompt's prefill mostly does. */
static void judge_behaviour(struct facts *threads) {
    int64_t needed = 400 * NS_PER_MS;
    facts_each (thread, threads)
        if (thread->role == ROLE_HOST && thread->launched)
            needed = 1500 * NS_PER_MS;
    facts_each (thread, threads) {
        bool was = thread->behaves_as_worker;
        if (thread->role == ROLE_HELPER && !thread->drives_pool && !thread->launching)
            thread->behaves_as_worker = in_crew(thread) && thread->beside >= needed;
        else if (thread->beside <= 0)
            thread->behaves_as_worker = false;
        if (was != thread->behaves_as_worker) {
            thread->site->pool = !was;
            roles_assign(thread);
        }
    }
}

static bool may_drive(const struct facts *thread) {
    return thread && is_free(thread) &&
           (thread->role == ROLE_HELPER || thread->reason == REASON_PIN);
}

/* The busy thread that made a busy pool; or else one that is busy beside a sure pool. */
static struct facts *find_driver(struct facts *threads) {
    const struct site_facts *pool = NULL;
    facts_each (thread, threads) {
        struct facts *creator = facts_creator(thread);
        if (in_crew(thread) && may_drive(creator) && is_computing(creator))
            return creator;
        if (in_crew(thread) && (thread->role == ROLE_WORKER || thread->site->crew > 1))
            pool = thread->site;
    }
    facts_each (thread, pool ? threads : NULL)
        if (thread->site != pool && thread->role == ROLE_HELPER && may_drive(thread) &&
            is_computing(thread) && thread->site->crew == 1)
            return thread;
    return NULL;
}

/* A driver keeps its role between requests, until another has taken over. */
static struct facts *keep_driver(struct facts *threads) {
    struct facts *driver = NULL;
    facts_each (thread, threads)
        if (thread->drives_pool && may_drive(thread))
            driver = thread;
    if (!driver || driver->idle_for >= SHOWN) {
        struct facts *found = find_driver(threads);
        driver = found ? found : driver;
    }
    facts_each (thread, threads)
        thread->drives_pool = thread == driver;
    return driver;
}

/* With nothing at work: a lone pinned thread that has a life of its own, the maker of the pool, or
 * main. */
static struct facts *find_stand_in(struct facts *threads) {
    struct facts *pinned = NULL, *maker = NULL, *main = NULL;
    int pins = 0;
    facts_each (thread, threads) {
        if (thread->reason == REASON_PIN && ++pins)
            pinned = thread;
        if (!maker && thread->role == ROLE_WORKER && may_drive(facts_creator(thread)))
            maker = facts_creator(thread);
        if (thread->main && may_drive(thread))
            main = thread;
    }
    return pins == 1 && pinned->started_threads ? pinned : maker ? maker : main;
}

/* A pinned thread that made a pinned pool is its host, even beside others. */
static void promote_pool_makers(struct facts *threads) {
    facts_each (thread, threads) {
        struct facts *creator = facts_creator(thread);
        if (thread->reason == REASON_PIN && thread->role == ROLE_WORKER && creator &&
            creator->reason == REASON_PIN && creator->site != thread->site)
            creator->role = ROLE_HOST;
    }
}

static bool has_host(struct facts *threads) {
    facts_each (thread, threads)
        if (thread->role == ROLE_HOST)
            return true;
    return false;
}

/* The last thread to call a runtime is the host, and so is any that called it about as lately. In
 * an engine that uses a GPU, launches say more. */
static void find_runtime_hosts(struct facts *threads) {
    int64_t latest = INT64_MAX;
    bool gpu = false;
    facts_each (thread, threads) {
        gpu |= thread->launched;
        if (thread->called && thread->uncalled_for < latest)
            latest = thread->uncalled_for;
    }
    facts_each (thread, threads)
        thread->runtime_host =
            thread->called && !gpu && thread->uncalled_for - latest < 500 * NS_PER_MS;
}

bool roles_decide(struct facts *threads) {
    find_runtime_hosts(threads);
    facts_each (thread, threads)
        roles_assign(thread);
    promote_pool_makers(threads);
    promote_launchers(threads);
    retire_launchers(threads);
    count_crews(threads);
    judge_behaviour(threads);

    bool engine = false;
    facts_each (thread, threads)
        engine |= thread->launched || facts_pinned(thread) ||
                  (thread->runtime_host && thread->busy_for) ||
                  (in_crew(thread) && thread->site->crew > 1);
    if (has_host(threads)) {
        facts_each (thread, threads)
            thread->drives_pool = false;
        return engine;
    }
    struct facts *driver = keep_driver(threads), *host = driver ? driver : find_stand_in(threads);
    if (host)
        give(host, ROLE_HOST,
             facts_pinned(host) ? REASON_PIN
             : driver           ? REASON_DRIVES
                                : REASON_STAND_IN);
    return engine || driver;
}

const char *roles_name(enum role role) {
    static const char *const names[] = {"helper", "host", "worker"};
    return names[role];
}

static const char *explain_helper(const struct facts *thread) {
    if (facts_heavy(thread))
        return thread->weight.releases ? "heavy" : "its site is heavy";
    if (facts_light(thread))
        return thread->woken ? "light" : "its site is light";
    return thread->woken ? "not proved light" : "has not woken";
}

const char *roles_explain(const struct facts *thread) {
    if (thread->rule != RULE_NONE)
        return thread->rule == RULE_KEEP ? "kept by PLACE_RULES" : "PLACE_RULES";
    switch (thread->reason) {
    case REASON_LIBRARY:
        if (thread->origin == ORIGIN_POOL)
            return "from a pool library";
        return facts_heavy(thread) ? "driver or allocator, heavy" : "driver or allocator";
    case REASON_PIN:
        return thread->launched ? "pinned, and launches" : "pinned by the engine";
    case REASON_LAUNCHES:
        return "launches GPU work";
    case REASON_RUNTIME:
        return "calls the runtime";
    case REASON_DRIVES:
        return "drives the pool";
    case REASON_STAND_IN:
        return thread->main ? "main thread, no other host" : "made the pool";
    case REASON_BEHAVIOUR:
        return "computes beside the host";
    default:
        return explain_helper(thread);
    }
}

const char *roles_remark(const struct facts *thread) {
    return thread->starve.dropped ? ", our pin starved" : "";
}
