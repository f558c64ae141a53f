/* Heat spreads along a rod, in parallel regions of a few microseconds each. Such work shows what it
 * costs to wake a worker. `stencil THREADS`, with 0 for OpenMP's default, answers the "requests"
 * lines of servers.Workload. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { POINTS = 16384, STEPS = 400 };
static double rod[2][POINTS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void serve_request(void) {
    for (int step = 0; step < STEPS; step++) {
        const double *old = rod[step % 2];
        double *next = rod[1 - step % 2];
#pragma omp parallel for schedule(static)
        for (int i = 1; i < POINTS - 1; i++)
            next[i] = old[i] + 0.2 * (old[i - 1] - 2 * old[i] + old[i + 1]);
    }
}

/* Does what timed_requests does in workload.py, and prints the spans as JSON. */
static void serve_until(double until, double pause, double load) {
    char separator = '[';
    do {
        double start = now();
        serve_request();
        double end = now();
        printf("%c[%.6f,%.6f]", separator, start, end);
        separator = ',';
        long rest = (long)(1e9 * (pause + (end - start) * (1 / load - 1)));
        if (rest)
            nanosleep(&(struct timespec){rest / 1000000000, rest % 1000000000}, NULL);
    } while (now() < until);
    puts("]");
}

static double next_number(char **line) {
    char *comma = strchr(*line, ',');
    if (!comma) {
        fputs("expected [\"requests\", UNTIL, PAUSE, LOAD]\n", stderr);
        exit(1);
    }
    return strtod(comma + 1, line);
}

int main(int argc, char **argv) {
    int threads = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (threads)
        omp_set_num_threads(threads);
    for (int i = 0; i < POINTS; i++)
        rod[0][i] = rod[1][i] = 20 + i % 100;
    for (char line[200]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        char *at = line;
        double until = next_number(&at), pause = next_number(&at), load = next_number(&at);
        serve_until(until, pause, load);
    }
    return 0;
}
