/* Whether a helper is light or heavy, going by its use of the CPU. Times are nanoseconds. */
#pragma once

#include "plan/base/clock.h"

#include <stdbool.h>

/* A shorter sample is within one time slice, and shows a light thread's wake as a full load. */
#define SHORTEST_SAMPLE (10 * NS_PER_MS)

/* What a thread did between two sweeps. */
struct sample {
    int64_t span, run, wait;  /* its length, the time on a CPU, and the time in a run queue */
    uint64_t launches, calls; /* of GPU work, and of a runtime that computes on the CPU */
    bool other_cpu_idle;      /* a CPU that the process may use was idle */
    bool throttled;           /* a quota was enforced, which counts as waiting too */
};

enum weight_state { WEIGHT_UNKNOWN, WEIGHT_LIGHT, WEIGHT_HEAVY };

struct weight {
    enum weight_state state;
    int times_heavy;
    int64_t light_for;
};

/* The CPU time that the short-lived threads of a site have used together since `start`. */
struct weight_window {
    int64_t start, run;
};

/* Whether the thread wanted a CPU for a good part of the sample. */
bool sample_is_busy(struct sample sample);

/* `narrowed`: the thread was on the spare CPUs, so that its waiting is our doing. */
void weight_observe(struct weight *weight, struct sample sample, bool narrowed, bool woken);
/* Learns from the end of a thread that lived for `life` and ran for `run`. */
void weight_observe_exit(struct weight *site, struct weight_window *window, int64_t now,
                         int64_t life, int64_t run);
void weight_turn_heavy(struct weight *weight);
void weight_stay_light(struct weight *weight, int64_t span);
