/* The placer from outside: on other processes, with no hook and no lock. */
#include "shim/placer/sweep.h"
#include "tests/stub/work.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *wake_often(void *unused) {
    for (;;)
        work_sleep(10000);
    return unused;
}

/* Its main thread pins itself, starts a helper that inherits the pin, and spins. */
static _Noreturn void be_engine(int cpu, int go) {
    static struct cpuset pin;
    pthread_t helper;
    char byte;
    alarm(60);
    cpuset_only(&pin, cpu);
    if (read(go, &byte, 1) != 1 || affinity_write(0, &pin) ||
        pthread_create(&helper, NULL, wake_often, NULL))
        _exit(1);
    for (;;)
        work_compute(1, 1000);
}

static const char *mask_of(const struct record *record) {
    struct cpuset mask;
    ck_assert(affinity_read(record->tid, &mask));
    return set_text(&mask);
}

START_TEST(another_process_is_placed_and_restored) {
    static struct settings settings;
    static struct placer placer;
    static struct sweep sweep;
    static struct cpuset cpus;
    int go[2];
    ck_assert(affinity_read(0, &cpus) && !pipe(go));
    int first = cpuset_next(&cpus, 0), second = cpuset_next(&cpus, first + 1);
    pid_t engine = fork();
    if (!engine)
        be_engine(first, go[0]);
    ck_assert_int_eq(write(go[1], "", 1), 1);

    char *environment[] = {(char *)format("PLACE_AUX_CPUS=%d", second), NULL};
    ck_assert(!settings_read(&settings, environment, MODE_OFF, NULL));
    for (struct cpuset mask; !affinity_read(engine, &mask) || cpuset_count(&mask) > 1;)
        work_sleep(1000);
    ck_assert(placer_init(&placer, &(struct placer_options){engine, &settings, .allowed = &cpus}));
    ck_assert_int_eq(sweep_open(&sweep, &placer), 0);
    for (int sweeps = 0; table_count(&placer.table) < 2 ||
                         placer.table.awake.last->thread.decided.mask != MASK_SPARE;
         sweeps++) {
        ck_assert_int_lt(sweeps, 300);
        sweep_run(&sweep);
        work_sleep(50000);
    }
    ck_assert_str_eq(mask_of(placer.table.awake.last), format("%d", second));
    placer_switch(&placer, false);
    records_each (record, &placer.table.awake)
        ck_assert_str_eq(mask_of(record), format("%d", first));

    kill(engine, SIGKILL);
    waitpid(engine, NULL, 0);
    sweep_run(&sweep);
    ck_assert_int_eq(table_count(&placer.table), 0);
    sweep_close(&sweep);
}
END_TEST

void add_placer_tests(TCase *tests) {
    tcase_add_test(tests, another_process_is_placed_and_restored);
}
