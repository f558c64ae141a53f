/* Runs each case in a process of its own, under the real library, on two CPUs of different cores.
 * Masks are read from /proc: the kernel's answer, which no hook can change. */
#pragma once

#include "tests/stub/work.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EXIT_SKIP = 77 };

struct test_case {
    const char *name;
    void (*run)(void);
    /* VARIABLE=VALUE words. {A} and {B} stand for the two CPUs, {BUILD} for the build folder. */
    const char *environment;
    const char *says;  /* stderr must be one line that holds this; without it, empty */
    const char *after; /* a library to preload after ours */
    bool any_stderr, whole_machine;
    int seconds;
    struct test_case *next;
};

void harness_add(struct test_case *test);

#define CASE(name_, ...)                                                                           \
    static void name_(void);                                                                       \
    __attribute__((constructor)) static void add_##name_(void) {                                   \
        static struct test_case test = {.name = #name_, .run = name_, .environment = __VA_ARGS__}; \
        harness_add(&test);                                                                        \
    }                                                                                              \
    static void name_(void)

#define AUX "PLACE_AUX_CPUS=auto"
#define ALL_AUTO "PLACE_AUX_CPUS=auto PLACE_HOST_CPUS=auto PLACE_WORKER_CPUS=auto"

_Noreturn void fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
_Noreturn void skip(const char *why);
#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : fail(__FILE__, __LINE__, "%s (errno %d)", #condition, errno))
/* How long a wait may take. Only a case that fails takes that long. */
#define PATIENCE_MS 40000
#define EVENTUALLY(condition)                                                                      \
    for (int64_t deadline = work_now() + PATIENCE_MS * 1000000LL; !(condition); pass_time(5))      \
        if (work_now() > deadline)                                                                 \
    fail(__FILE__, __LINE__, "never: %s", #condition)

/* For what takes an idle CPU. If it never happens and the kernel says that there was none, the case
 * is skipped. */
#define EVENTUALLY_IF_IDLE(condition)                                                              \
    for (struct idle_wait since = idle_wait_start(); !(condition); pass_time(5))                   \
        if (idle_wait_is_over(since))                                                              \
    fail(__FILE__, __LINE__, "never, though a CPU was idle: %s", #condition)
struct idle_wait {
    int64_t start, idle;
};
struct idle_wait idle_wait_start(void);
bool idle_wait_is_over(struct idle_wait since);

/* A thread that has pinned itself is a host, and spins through this as a decoding host would. Any
 * other sleeps. */
void pass_time(int milliseconds);
extern _Thread_local bool is_decoding;

/* Masks are words, so the tests use the first 64 CPUs. */
typedef uint64_t mask_t;
#define CPU(number) ((mask_t)1 << (number))
extern mask_t A, B, BOTH;

pid_t own_tid(void);
mask_t mask_of(pid_t tid);
mask_t mask_in(const char *status_path);
cpu_set_t to_cpu_set(mask_t mask);
void set_mask(pid_t tid, mask_t mask);
/* As taskset would: from another process, unseen by any hook. */
void set_mask_from_outside(pid_t tid, mask_t mask);
/* The calling thread's, by the bare system call, which the library leaves true. */
mask_t true_mask(void);
/* What sched_getaffinity tells the calling thread. */
mask_t told_mask(void);
int count_threads(void);
/* 0 if no thread has that name. */
pid_t find_thread(const char *name);
/* Waits for the library's thread, which names itself only once it runs. */
pid_t await_library_thread(void);
/* Sends the library's control socket a request, and returns the answer. */
const char *control(const char *request);
/* The role that the library gives a thread, and "heavy" for a heavy helper. */
const char *role_of(pid_t tid);
/* Waits until the library has written to stderr. */
void await_warning(void);
/* A file in the build folder. */
const char *built(const char *name);
bool is_emulated(void);
/* A variable of libneighbour.so, for a case that is run with it. */
#define NEIGHBOUR(type, name) (*(__typeof__(type) *)dlsym(RTLD_DEFAULT, "neighbour_" #name))

/* Seccomp filters for the calling thread and those that it starts. Any other call than the allowed
 * one kills the process. */
void forbid(unsigned call, unsigned action);
void allow_only(unsigned call);

void expect_mask(const char *file, int line, pid_t tid, mask_t mask, int hold_ms);
/* The thread gets this mask within seconds. */
#define EXPECT_MASK(tid, mask) expect_mask(__FILE__, __LINE__, tid, mask, -1)
/* It has it now, and keeps it for so long. */
#define EXPECT_KEEPS(tid, mask, ms) expect_mask(__FILE__, __LINE__, tid, mask, ms)
#define EXPECT_ROLE(tid, role) EVENTUALLY(!strcmp(role_of(tid), role))

/* A thread that does as it is told. */
enum activity { ASLEEP, LIGHT, BUSY, ENDED };
struct actor {
    pthread_t handle;
    _Atomic pid_t tid;
    mask_t first_mask; /* at its first instruction */
    _Atomic enum activity activity;
    void (*_Atomic each_turn)(void);
    void (*_Atomic job)(void *);
    void *job_argument;
    _Atomic uint32_t nudges;
};

/* Each place that this is called from is a call site of its own. */
struct actor *actor_start(enum activity activity);
struct actor *actor_start_with(enum activity activity, const pthread_attr_t *attributes);
void actor_set(struct actor *actor, enum activity activity);
/* Runs `job` on the actor's thread, and waits for it. */
void actor_do(struct actor *actor, void (*job)(void *), void *argument);
void actor_pin(struct actor *actor, mask_t mask);
void actor_end(struct actor *actor);
void join(pthread_t thread);
/* A start routine that returns at once. */
void *nothing(void *unused);
/* Keeps the calling thread busy. */
void spin_for(int milliseconds);
/* A process that spins on `mask`, and dies with this one. */
pid_t start_rival(mask_t mask);
void end_rival(pid_t rival);
