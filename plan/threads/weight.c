#include "plan/threads/weight.h"

#define LIGHT_PROOF (180 * NS_PER_MS)
#define FIRST_HOLD (2000 * NS_PER_MS)
/* Narrowing threads that compute this long delays whoever waits for them, however rarely
 * they come. */
#define REAL_WORK (2 * NS_PER_MS)

bool weight_is_busy(struct sample sample) {
    return sample.run * 4 > sample.span || (sample.run + sample.wait) * 10 > sample.span * 9;
}

bool weight_is_jostled(struct sample sample) {
    return sample.span >= 5 * SHORTEST_SAMPLE && sample.run * 10 > sample.span &&
           sample.wait * 3 > sample.run;
}

void weight_turn_heavy(struct weight *weight) {
    if (weight->state != WEIGHT_HEAVY || !weight->releases)
        weight->releases++;
    weight->state = WEIGHT_HEAVY;
    weight->calm = 0;
}

/* Each release doubles the wait for the next narrowing, up to about a minute. */
static int64_t proof_needed(const struct weight *weight) {
    if (weight->state != WEIGHT_HEAVY || !weight->releases)
        return LIGHT_PROOF;
    return FIRST_HOLD << (weight->releases < 6 ? weight->releases - 1 : 5);
}

void weight_stay_light(struct weight *weight, int64_t span) {
    weight->calm += span;
    if (weight->calm >= proof_needed(weight))
        weight->state = WEIGHT_LIGHT;
}

void weight_observe(struct weight *weight, struct sample sample, bool narrowed, bool woken) {
    int64_t demand = sample.run + sample.wait;
    /* Two busy threads on one CPU each run just under half the time, and wait just under half. */
    bool cramped = narrowed && (sample.wait * 2 > sample.span || demand * 4 > sample.span * 3);
    if (sample.span < SHORTEST_SAMPLE)
        return;
    if (sample.run * 2 > sample.span || cramped)
        weight_turn_heavy(weight);
    else if (weight_is_busy(sample))
        weight->calm = 0;
    else if (woken || weight->releases)
        weight_stay_light(weight, sample.span);
    else if (weight->state == WEIGHT_HEAVY)
        weight->state = WEIGHT_UNKNOWN; /* it had that from its site alone */
}

bool weight_is_rising(struct sample previous, struct sample sample) {
    int64_t demand = sample.run + sample.wait;
    double usual =
        previous.span ? (double)(previous.run + previous.wait) / (double)previous.span : 0;
    return demand > 4 * NS_PER_MS && (double)demand > 3 * usual * (double)sample.span;
}

void weight_observe_exit(struct weight *site, struct weight_window *window, int64_t now,
                         int64_t life, int64_t run) {
    if (run >= REAL_WORK && run * 4 > life)
        weight_turn_heavy(site);
    if (!window->start)
        window->start = now - life;
    window->run += run;
    int64_t span = now - window->start;
    if (span < 2 * SHORTEST_SAMPLE)
        return;
    if (window->run * 2 > span)
        weight_turn_heavy(site);
    else if (window->run * 4 > span || (run >= REAL_WORK && run * 4 > life))
        site->calm = 0;
    else /* A pause between two bursts is no sign that the next will be light. */
        weight_stay_light(site, span < LIGHT_PROOF / 2 ? span : LIGHT_PROOF / 2);
    *window = (struct weight_window){now, 0};
}
