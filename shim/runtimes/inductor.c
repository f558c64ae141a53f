/* Code from Inductor, PyTorch's compiler, must never run with fewer threads than it was compiled
 * for.
 *
 * Usually nothing has to be done about that, since PyTorch keeps its count and gets a width
 * instead. But OpenMP's default may have been lowered before PyTorch was loaded, and a C++ program
 * has no width. This file is for those two cases.
 *
 * Some releases leave the count out of a parallel region whose work is divided for as many threads
 * as the compiling machine had CPUs, and fewer threads then skip some of that work. Such code comes
 * back from a cache or in an AOTInductor package. So where we have lowered the default, a generated
 * region that names no count gets the one that it would have had.
 *
 * Code that is compiled under the lower count has buffers for only that many threads. It names the
 * count, except in at::parallel_for, which therefore gets no more. Nor does it name a count that is
 * what os.cpu_count() says. There the two kinds of code look alike, so `auto` avoids that count. */
#include "shim/runtimes/inductor.h"

#include "plan/base/files.h"
#include "shim/base/log.h"
#include "shim/base/real.h"
#include "shim/runtimes/nogil.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static atomic_bool has_own_count;
static int (*_Atomic get_max_threads)(void);
static void (*_Atomic push_count)(void *location, int thread, int count);
static int (*_Atomic get_thread)(void *location);
static _Thread_local bool keeps_next_count;

/* What the option -X cpu_count, or its variable, tells os.cpu_count() to say. It is less than 1 if
 * neither is given. */
static int64_t find_given_cpus(void) {
    char words[512] = "";
    files_read(AT_FDCWD, "/proc/self/cmdline", words, sizeof words - 2);
    const char *given = text_variable(environ, "PYTHON_CPU_COUNT");
    for (const char *word = words, *last = ""; *word; last = word, word += strlen(word) + 1)
        if (text_starts(word, strcmp(last, "-X") ? "-Xcpu_count=" : "cpu_count="))
            given = strchr(word, '=') + 1;
    return given ? text_number(given) : 0;
}

/* Python before 3.13 ignores what is given, and -E ignores the variable, so os.cpu_count() may say
 * that or the number of online CPUs. Code for one thread has no parallel region. */
struct avoided_counts inductor_avoided_counts(void) {
    static atomic_int given, online;
    if (!online) {
        int saved_errno = errno;
        int64_t cpus = find_given_cpus();
        given = cpus > 1 && cpus <= CPU_LIMIT ? (int)cpus : 0;
        online = (int)REAL(sysconf)(_SC_NPROCESSORS_ONLN);
        errno = saved_errno;
    }
    return (struct avoided_counts){given, online > 1 ? online : 0};
}

void inductor_note_own_count(void) {
    has_own_count = true;
}

/* If the calling thread has a default that we lowered, the count that it would have had; else 0. */
static int count_without_us(void) {
    int now = nogil_own_count(get_max_threads()), count = 0;
    if (has_own_count || count_is_avoided(inductor_avoided_counts(), now))
        return 0;
    for (enum runtime_id id = 0; id < RUNTIME_COUNT && !count; id++)
        if (id == RUNTIME_PYTORCH || runtime_table[id].is_openmp)
            count = team_lowered_from(id, now);
    return count;
}

/* Generated code sizes its arrays of partial sums by this. */
static void before_get_max_threads(struct import_call *call) {
    if (count_without_us())
        call->wrapper = (void *)count_without_us;
}

/* at::parallel_for asks this last, and starts a region unless the answer is 1. */
static void before_get_num_threads(struct import_call *call) {
    (void)call;
    keeps_next_count = nogil_own_count(get_max_threads()) > 1;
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

static bool has_string(const struct object *object, const char *string) {
    for (const Elf64_Phdr *part = object->segments; part < object->segments + object->segment_count;
         part++)
        if (part->p_type == PT_LOAD && (part->p_flags & (PF_R | PF_W)) == PF_R &&
            memmem((void *)(object->base + part->p_vaddr), part->p_filesz, string, strlen(string)))
            return true;
    return false;
}

/* Anyone may name a Python module "kernel". Only Inductor's modules read this variable. */
static bool is_generated(const struct object *object) {
    return objects_symbol(object, "AOTInductorModelContainerRun") ||
           ((objects_symbol(object, "PyInit_kernel") ||
             objects_symbol(object, "PyInit_inductor_entry_cpp")) &&
            has_string(object, "_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR"));
}

/* A default is lowered when its OpenMP starts, which can be after this code has been loaded. So the
 * guard goes in whether or not it is needed yet. */
void inductor_guard(const struct loaded *loaded) {
    static const struct interception guards[] = {
        {"_ZN2at15get_num_threadsEv", .handler = before_get_num_threads},
        {"omp_get_max_threads", .handler = before_get_max_threads},
        {"GOMP_parallel", .handler = before_gnu_region},
        {"__kmpc_push_num_threads", .handler = before_push_count},
        {"__kmpc_fork_call", .handler = before_llvm_region}};
    struct importer code = loaded->importer;
    struct object openmp;
    if (!is_generated(&loaded->object))
        return;
    void *found = real_lookup(RTLD_DEFAULT, "omp_get_max_threads", NULL);
    found = found ? found : real_lookup(code.scope, "omp_get_max_threads", NULL);
    if (!objects_find(&openmp, (uintptr_t)found))
        return;
    get_max_threads = (int (*)(void))found;
    push_count = (void (*)(void *, int, int))objects_symbol(&openmp, "__kmpc_push_num_threads");
    get_thread = (int (*)(void *))objects_symbol(&openmp, "__kmpc_global_thread_num");
    size_t count = push_count && get_thread ? COUNT_OF(guards) : COUNT_OF(guards) - 2;
    if (adapter_keep_loaded(&openmp) && imports_intercept_all(code, guards, count))
        return;
    /* The only safe course left is to undo the lower default, though the program can see that. */
    int full = count_without_us();
    void *set = real_lookup(code.scope, "_ZN2at15set_num_threadsEi", NULL);
    set = set ? set : objects_symbol(&openmp, "omp_set_num_threads");
    if (!full || !set)
        return;
    ((void (*)(int))set)(full);
    log_warn("cannot guard compiled code against a lower count, so the count is %d again", full);
}
