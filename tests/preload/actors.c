#include "tests/preload/harness.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Slow enough to stay light under an emulator too. */
enum { LIGHT_PERIOD_NS = 20000000 };

static void *act(void *argument) {
    struct actor *actor = argument;
    actor->first_mask = true_mask();
    actor->tid = own_tid();
    for (;;) {
        uint32_t nudges = actor->nudges;
        enum activity activity = actor->activity;
        void (*each_turn)(void) = actor->each_turn;
        if (actor->job) {
            actor->job(actor->job_argument);
            actor->job = NULL;
        }
        if (activity == ENDED)
            return NULL;
        if (each_turn)
            each_turn();
        if (activity != BUSY)
            syscall(SYS_futex, &actor->nudges, FUTEX_WAIT_PRIVATE, nudges,
                    activity == LIGHT ? &(struct timespec){.tv_nsec = LIGHT_PERIOD_NS} : NULL);
    }
}

struct actor *actor_start_with(enum activity activity, const pthread_attr_t *attributes) {
    struct actor *actor = calloc(1, sizeof *actor);
    EXPECT(actor);
    actor->activity = activity;
    EXPECT(!pthread_create(&actor->handle, attributes, act, actor));
    while (!actor->tid)
        work_sleep(200);
    return actor;
}

struct actor *actor_start(enum activity activity) {
    return actor_start_with(activity, NULL);
}

void actor_set(struct actor *actor, enum activity activity) {
    actor->activity = activity;
    actor->nudges++;
    syscall(SYS_futex, &actor->nudges, FUTEX_WAKE_PRIVATE, 1);
}

void actor_do(struct actor *actor, void (*job)(void *), void *argument) {
    actor->job_argument = argument;
    actor->job = job;
    actor_set(actor, actor->activity);
    while (actor->job)
        work_sleep(500);
}

static void pin_self(void *mask) {
    set_mask(0, *(mask_t *)mask);
}

void actor_pin(struct actor *actor, mask_t mask) {
    actor_do(actor, pin_self, &mask);
}

void actor_end(struct actor *actor) {
    actor_set(actor, ENDED);
    EXPECT(!pthread_join(actor->handle, NULL));
    free(actor);
}

void join(pthread_t thread) {
    EXPECT(!pthread_join(thread, NULL));
}

void *nothing(void *unused) {
    return unused;
}

void spin_for(int milliseconds) {
    for (int64_t end = work_now() + milliseconds * 1000000LL; work_now() < end;)
        continue;
}

pid_t start_rival(mask_t mask) {
    pid_t rival = fork();
    EXPECT(rival >= 0);
    if (rival)
        return rival;
    char *environment[] = {NULL};
    cpu_set_t set = to_cpu_set(mask);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sched_setaffinity(0, sizeof set, &set);
    alarm(60);
    execle("/bin/sh", "sh", "-c", "while :; do :; done", NULL, environment);
    _exit(1);
}

void end_rival(pid_t rival) {
    kill(rival, SIGKILL);
    EXPECT(waitpid(rival, NULL, 0) == rival);
}
