/* Runs a parallel region for each line of its input, and prints what OpenMP says and does. The
 * library that the first argument names, if any, runs one too. */
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int run_region(void) {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}

/* Returns the number of regions. */
static long keep_busy(double seconds) {
    long regions = 0;
    for (double end = omp_get_wtime() + seconds; omp_get_wtime() < end; regions++)
        run_region();
    return regions;
}

/* For a second, with the pauses in which a worker spins or sleeps. */
static void serve(void) {
    for (int request = 0; request < 50; request++) {
        run_region();
        usleep(20000);
    }
}

/* As a worker process does. Prints the CPU time of its threads but the host, in microseconds. */
static void serve_in_child(void) {
    struct timespec all, host;
    if (!fork()) {
        serve();
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &all);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &host);
        dprintf(STDOUT_FILENO, "%ld\n",
                (all.tv_sec - host.tv_sec) * 1000000 + (all.tv_nsec - host.tv_nsec) / 1000);
        _exit(0);
    }
    wait(NULL);
}

static void confine(void) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

static int count_in_child(void) {
    int status = 0;
    if (!fork())
        _exit(omp_get_max_threads());
    wait(&status);
    return WEXITSTATUS(status);
}

#ifdef ENTRY
#pragma GCC visibility push(default)

/* at::get_num_threads, which at::parallel_for calls before its region. */
__attribute__((weak)) void aten_get_num_threads(void) __asm__("_ZN2at15get_num_threadsEv");
void aten_get_num_threads(void) {
}

#ifdef FROM_INDUCTOR
const char variable[] = "_TORCHINDUCTOR_PYOBJECT_TENSOR_DATA_PTR";
#endif

/* What marks Inductor's code, where this file is built as a library. */
void ENTRY(int *promised, int *got, int *third) {
#ifdef PARALLEL_FOR
    aten_get_num_threads();
    *third = run_region();
#else
#pragma omp parallel num_threads(3)
#pragma omp single
    *third = omp_get_num_threads();
#endif
    *promised = omp_get_max_threads();
    *got = run_region();
}

#pragma GCC visibility pop

#endif

int main(int count, char **words) {
    void (*entry)(int *, int *, int *) =
        count > 2 ? dlsym(dlopen(words[1], RTLD_LAZY), words[2]) : NULL;
    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        if (*line == 'c')
            confine();
        if (*line == 't')
            omp_set_num_threads((int)strtol(line + 1, NULL, 10));
        if (*line == 'm')
            printf("%ld\n", keep_busy(0.5));
        if (*line == 'w')
            serve_in_child();
        int promised = omp_get_max_threads(), got = run_region(), third = omp_get_num_procs();
        if (*line == 'f')
            promised = count_in_child() == got ? promised : -1;
        if (*line == 's')
            serve();
        if (*line == 'b' || *line == 'r')
            keep_busy(*line == 'b' ? 0.3 : 0.01);
        if (entry)
            entry(&promised, &got, &third);
        printf("%d %d %d %s\nready\n", promised, got, third,
               getenv("OMP_NUM_THREADS") ? "set" : "unset");
        fflush(stdout);
    }
}
