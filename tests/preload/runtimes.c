/* The hooks in ggml, whatever way it is loaded. */
#include "tests/preload/harness.h"
#include "tests/stub/ggml.h"

#include <sys/wait.h>

#define TWO_THREADS "PLACE_THREADS=2 PLACE_LOG=off"

static void *open_ggml(const char *name, int flags) {
    char path[64];
    snprintf(path, sizeof path, "stand-in/%s", name);
    void *library = dlopen(built(path), flags);
    EXPECT(library);
    return library;
}

static struct graph compute(void *library, int threads, void *pool) {
    struct graph graph = {.steps = 2, .microseconds = 48, .yields = true};
    ((backend_compute *)dlsym(library, "ggml_backend_compute"))(&graph, threads, pool);
    return graph;
}

static int threads_for(void *library, int asked) {
    return compute(library, asked, NULL).threads;
}

CASE(count_is_capped_and_never_raised, "PLACE_THREADS=2",
     .says = "runs 5 threads under PLACE_THREADS=2; using 2 (ggml)") {
    void *ggml = open_ggml("libggml-cpu.so", RTLD_NOW);
    EXPECT(threads_for(ggml, 5) == 2 && threads_for(ggml, 1) == 1 && threads_for(ggml, 3) == 2);
    EXPECT(threads_for(ggml, 0) == 4); /* its default, which only ggml knows */
}

CASE(copies_and_versions_are_kept_apart, TWO_THREADS) {
    void *first = open_ggml("libggml-cpu.so", RTLD_NOW);
    void *second = open_ggml("libggml-cpu-other.so", RTLD_LAZY);
    for (int i = 0; i < 3; i++)
        EXPECT(threads_for(first, 4) == 2 && threads_for(second, 4) == 2);
}

/* ollama opens each of its CPU variants to score it. */
CASE(reloading_uses_up_no_thunks, TWO_THREADS) {
    for (int i = 0; i < 200; i++) {
        void *ggml = open_ggml(i % 2 ? "libggml-cpu.so" : "libggml-cpu-other.so", RTLD_LAZY);
        EXPECT(threads_for(ggml, 3) == 2 && !dlclose(ggml));
    }
}

CASE(unfamiliar_ggml_runs_untouched, "PLACE_THREADS=1") {
    EXPECT(threads_for(open_ggml("libggml-cpu-unfamiliar.so", RTLD_LAZY), 3) == 3);
    EXPECT(threads_for(open_ggml("libggml-cpu-ik.so", RTLD_LAZY), 3) == 3);
}

CASE(no_name_of_a_runtime_is_exported, TWO_THREADS) {
    EXPECT(!dlsym(RTLD_DEFAULT, "ggml_graph_plan") && !dlsym(RTLD_DEFAULT, "GOMP_parallel"));
    void *ggml = open_ggml("libggml-cpu.so", RTLD_NOW);
    errno = ERANGE;
    EXPECT(dlsym(ggml, "ggml_graph_plan") && !dlerror() && errno == ERANGE);
}

CASE(left_out_pool_is_not_woken, TWO_THREADS) {
    void *ggml = open_ggml("libggml-cpu.so", RTLD_NOW);
    EXPECT(compute(ggml, 2, &A).had_pool && !compute(ggml, 3, &A).had_pool);
}

CASE(pinned_pool_is_kept, TWO_THREADS) {
    set_mask(0, A);
    EXPECT(compute(open_ggml("libggml-cpu.so", RTLD_NOW), 3, &A).had_pool);
}

CASE(off_gives_the_count_back, TWO_THREADS) {
    void *ggml = open_ggml("libggml-cpu.so", RTLD_NOW);
    uint64_t sum = compute(ggml, 4, NULL).sum;
    EXPECT(strstr(control("status"), "team\tggml\t4\t2\tunder PLACE_THREADS=2\t"));
    control("off");
    EXPECT(threads_for(ggml, 4) == 4 && compute(ggml, 4, NULL).sum == sum);
    EXPECT(strstr(control("on"), "team\tggml\t4\t4\t") && threads_for(ggml, 4) == 2);
}

CASE(team_is_shown_when_it_is_not_resized, AUX) {
    EXPECT(threads_for(open_ggml("libggml-cpu.so", RTLD_NOW), 2) == 2);
    EXPECT(strstr(control("status"), "team\tggml\t2\t2\tPLACE_THREADS is off\t"));
}

CASE(wrong_count, "PLACE_THREADS=0",
     .says = "PLACE_THREADS=0: expected off, auto, steady or a number") {
    EXPECT(threads_for(open_ggml("libggml-cpu.so", RTLD_NOW), 3) == 3);
}

CASE(mask_counts_with_no_sweep, "PLACE_THREADS=auto PLACE_SWEEP_MS=0",
     .says = "runs 8 threads on a mask of 2 CPUs; using 2") {
    EXPECT(threads_for(open_ggml("libggml-cpu.so", RTLD_NOW), 8) == 2);
}

CASE(replica_fits_its_share, "PLACE_THREADS=auto PLACE_REPLICA=1/2",
     .says = "on a replica's share of 1 CPU; using 1") {
    EXPECT(threads_for(open_ggml("libggml-cpu.so", RTLD_NOW), 2) == 1);
}

CASE(forked_child_fits_its_own_mask, "PLACE_THREADS=auto PLACE_LOG=off") {
    int status;
    if (is_emulated())
        skip("qemu-user cannot start a thread in a forked child");
    void *ggml = open_ggml("libggml-cpu.so", RTLD_NOW);
    EXPECT(threads_for(ggml, 2) == 2);
    set_mask(0, B);
    if (!fork())
        _exit(threads_for(ggml, 2) != 1);
    EXPECT(wait(&status) > 0 && !status);
}
