/* PyTorch takes its count from a variable, and waits as its OpenMP does. This file is for the code
 * that its compiler, Inductor, generates.
 *
 * Some releases leave the count out of a parallel region whose work is divided for as many threads
 * as the compiling machine had CPUs, and fewer threads then skip some of it. Such code comes back
 * from a cache or in an AOTInductor package. So where we have lowered the default, a generated
 * region that names no count gets the one that it would have had.
 *
 * Code that is compiled under the lower count has buffers for only that many threads. It names the
 * count, except in at::parallel_for, which therefore gets no more. Nor does it name a count that is
 * what os.cpu_count() says. There the two kinds of code look alike, so `auto` avoids that count. */
#include "plan/base/files.h"
#include "shim/base/real.h"
#include "shim/teams/adapters.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

static int (*_Atomic get_max_threads)(void);
static void (*_Atomic push_count)(void *location, int thread, int count);
static int (*_Atomic get_thread)(void *location);
static _Thread_local bool keeps_next_count;

/* What the option -X cpu_count or its variable tells os.cpu_count() to say; under 1 if nothing. */
static int64_t find_given_cpus(void) {
    char words[512] = "";
    files_read(AT_FDCWD, "/proc/self/cmdline", words, sizeof words - 2);
    const char *given = getenv("PYTHON_CPU_COUNT");
    for (const char *word = words, *last = ""; *word; last = word, word += strlen(word) + 1)
        if (text_starts(word, strcmp(last, "-X") ? "-Xcpu_count=" : "cpu_count="))
            given = strchr(word, '=') + 1;
    return given ? text_number(given) : 0;
}

/* Python before 3.13 ignores what is given, and -E ignores the variable, so os.cpu_count() may say
 * that or the number of online CPUs. Code for one thread has no parallel region. */
struct unsafe_counts pytorch_unsafe_counts(void) {
    static atomic_int given, online;
    if (!online) {
        int saved_errno = errno;
        int64_t cpus = find_given_cpus();
        given = cpus > 1 && cpus <= CPU_LIMIT ? (int)cpus : 0;
        online = (int)sysconf(_SC_NPROCESSORS_ONLN);
        errno = saved_errno;
    }
    return (struct unsafe_counts){given, online > 1 ? online : 0};
}

/* 0 unless the calling thread has a default that we lowered. */
static int count_without_us(void) {
    int now = get_max_threads(), count = 0;
    if (teams_count_is_unsafe(pytorch_unsafe_counts(), now))
        return 0;
    static const enum runtime_id setters[] = {RUNTIME_PYTORCH, RUNTIME_GNU_OPENMP,
                                              RUNTIME_LLVM_OPENMP};
    for (size_t i = 0; i < COUNT_OF(setters) && !count; i++)
        count = team_lowered_from(setters[i], now);
    return count;
}

/* Generated code sizes its arrays of partial sums by this. */
static void before_get_max_threads(struct import_call *call) {
    if (count_without_us())
        call->target = (void *)count_without_us;
}

/* at::parallel_for asks this last, and starts a region unless the answer is 1. */
static void before_get_num_threads(struct import_call *call) {
    (void)call;
    keeps_next_count = get_max_threads() > 1;
}

/* Clang names a count in a call of its own, before the region. */
static void before_push_count(struct import_call *call) {
    (void)call;
    keeps_next_count = true;
}

static int count_for_region(void) {
    bool keeps = keeps_next_count;
    keeps_next_count = false;
    return keeps ? 0 : count_without_us();
}

/* GOMP_parallel(function, data, count, flags), where a count of 0 is the default. */
static void before_gnu_region(struct import_call *call) {
    int count = count_for_region();
    if (!(unsigned)call->arguments[2])
        call->arguments[2] = (uintptr_t)count;
}

static void before_llvm_region(struct import_call *call) {
    void *location = (void *)call->arguments[0];
    int count = count_for_region();
    if (count)
        push_count(location, get_thread(location), count);
}

static bool is_generated(const struct object *object) {
    return objects_symbol(object, "AOTInductorModelContainerRun") ||
           objects_symbol(object, "PyInit_kernel") ||
           objects_symbol(object, "PyInit_inductor_entry_cpp");
}

void pytorch_attach(const struct loaded *loaded) {
    struct importer code = loaded->importer;
    struct object openmp;
    /* A build that leaves the look-up to MKL has a team all the same. */
    if (loaded->runtime == RUNTIME_PYTORCH)
        team_answer_count(RUNTIME_PYTORCH, pytorch_unsafe_counts());
    if (!is_generated(&loaded->object) ||
        !objects_find(&openmp, (uintptr_t)real_lookup(code.scope, "omp_get_max_threads", NULL)) ||
        !adapter_keep_loaded(&openmp))
        return;
    get_max_threads = (int (*)(void))objects_symbol(&openmp, "omp_get_max_threads");
    push_count = (void (*)(void *, int, int))objects_symbol(&openmp, "__kmpc_push_num_threads");
    get_thread = (int (*)(void *))objects_symbol(&openmp, "__kmpc_global_thread_num");
    imports_intercept(code, "_ZN2at15get_num_threadsEv", before_get_num_threads);
    imports_intercept(code, "omp_get_max_threads", before_get_max_threads);
    imports_intercept(code, "GOMP_parallel", before_gnu_region);
    if (push_count && get_thread) {
        imports_intercept(code, "__kmpc_push_num_threads", before_push_count);
        imports_intercept(code, "__kmpc_fork_call", before_llvm_region);
    }
}
