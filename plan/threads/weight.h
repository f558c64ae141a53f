/* Light or heavy: what a thread's use of the CPU says of it, and of its site. Times are
 * nanoseconds. */
#pragma once

#include "plan/base/clock.h"

#include <stdbool.h>

/* A shorter sample is within one time slice, and shows a light thread's wake as a full load. */
#define SHORTEST_SAMPLE (10 * NS_PER_MS)

/* What a thread did between two sweeps. */
struct sample {
    int64_t span, run, wait;
    uint64_t launches, calls; /* of GPU work, and of a runtime that computes on the CPU */
};

enum weight_state { WEIGHT_UNKNOWN, WEIGHT_LIGHT, WEIGHT_HEAVY };

struct weight {
    enum weight_state state;
    int releases; /* how often it has turned heavy */
    int64_t calm; /* how long it has been light */
};

/* What the short-lived threads of a site have used together. */
struct weight_window {
    int64_t start, run;
};

/* Whether the thread wanted a CPU for a good part of the sample. */
bool weight_is_busy(struct sample sample);
/* `narrowed`: the thread was on spare CPUs, so that its waiting is our doing. */
void weight_observe(struct weight *weight, struct sample sample, bool narrowed, bool woken);
/* Whether a narrowed thread may have begun a burst late in the sample, and deserves a look soon. */
bool weight_is_rising(struct sample previous, struct sample sample);

/* Whether the thread did real work, and had to queue for a good part of it. */
bool weight_is_jostled(struct sample sample);

void weight_turn_heavy(struct weight *weight);
void weight_stay_light(struct weight *weight, int64_t span);
/* Learns from the end of a thread that lived for `life` and ran for `run`. */
void weight_observe_exit(struct weight *site, struct weight_window *window, int64_t now,
                         int64_t life, int64_t run);
