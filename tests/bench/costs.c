/* Small loops whose cost the benchmark compares with and without the library. */
#include "tests/stub/gpu.h"
#include "tests/stub/work.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nothing(void *unused) {
    return unused;
}

static void *sleep_for_ever(void *unused) {
    pause();
    return unused;
}

static pthread_attr_t *attributes;

static int create_and_join(char **unused) {
    pthread_t thread;
    (void)unused;
    return pthread_create(&thread, attributes, nothing, NULL) || pthread_join(thread, NULL);
}

static int64_t untimed;

static int create_at_a_pace(char **unused) {
    int64_t start = work_now();
    work_compute(1, 1000);
    untimed += work_now() - start;
    return create_and_join(unused);
}

static int spawn(char **command) {
    pid_t child;
    int status;
    return posix_spawn(&child, command[0], NULL, NULL, command, environ) ||
           waitpid(child, &status, 0) < 0 || status;
}

static int launch_by_name(char **unused) {
    return cudaGraphLaunch(&(struct gpu_job){0}, unused);
}

static int launch_by_pointer(char **unused) {
    static graph_launch *launch;
    launch =
        launch ? launch : (graph_launch *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphLaunch");
    return launch(&(struct gpu_job){0}, unused);
}

static int start_sleeper(char **unused) {
    pthread_t thread;
    return pthread_create(&thread, NULL, sleep_for_ever, unused);
}

static int create_in_company(char **unused) {
    static bool started;
    if (!started && start_sleeper(unused))
        return 1;
    started = true;
    return create_and_join(unused);
}

/* With `patched`, new threads go to the other CPUs, as a patch to the source would have it. */
static void pin_to_first(bool patched) {
    static pthread_attr_t elsewhere;
    cpu_set_t first = {{0}}, others;
    sched_getaffinity(0, sizeof others, &others);
    for (int cpu = 0; !CPU_COUNT(&first); cpu++)
        if (CPU_ISSET(cpu, &others))
            CPU_SET(cpu, &first);
    CPU_XOR(&others, &others, &first);
    sched_setaffinity(0, sizeof first, &first);
    pthread_attr_init(&elsewhere);
    pthread_attr_setaffinity_np(&elsewhere, sizeof others, &others);
    attributes = patched ? &elsewhere : NULL;
}

/* bench-costs [pinned|patched] [launching] WHAT COUNT [COMMAND]...: prints the microseconds that
 * one turn takes. */
int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*turn)(char **);
        int warm_up; /* for what is done once, such as naming the site and reading the machine */
    } loops[] = {{"create", create_and_join, 200}, {"company", create_in_company, 200},
                 {"paced", create_at_a_pace, 5},   {"spawn", spawn, 0},
                 {"by-name", launch_by_name, 0},   {"by-pointer", launch_by_pointer, 0},
                 {"idle", start_sleeper, 0},       {0}};
    if (argc > 1 && (!strcmp(argv[1], "pinned") || !strcmp(argv[1], "patched"))) {
        pin_to_first(!strcmp(argv[1], "patched"));
        argc--, argv++;
    }
    if (argc > 1 && !strcmp(argv[1], "launching")) {
        launch_by_name(NULL);
        argc--, argv++;
    }
    int which = 0;
    while (argc > 2 && loops[which].name && strcmp(loops[which].name, argv[1]) != 0)
        which++;
    if (argc < 3 || !loops[which].name)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    int64_t start = 0;
    for (long i = -loops[which].warm_up; i < count; i++) {
        if (!i) {
            start = work_now();
            untimed = 0;
        }
        if (loops[which].turn(argv + 3))
            return 1;
    }
    printf("%.3f\nready\n", (double)(work_now() - start - untimed) / 1000 / (double)count);
    fflush(stdout);
    return loops[which].turn == start_sleeper && getchar() != EOF;
}
