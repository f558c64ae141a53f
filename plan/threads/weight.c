#include "plan/threads/weight.h"

#define LIGHT_AFTER (180 * NS_PER_MS)
#define LIGHT_AGAIN_AFTER (2000 * NS_PER_MS)
/* Narrowing threads that compute this long delays whoever waits for them, however rarely
 * they come. */
#define REAL_WORK (2 * NS_PER_MS)

bool sample_is_busy(struct sample sample) {
    return sample.run * 4 > sample.span || (sample.run + sample.wait) * 10 > sample.span * 9;
}

void weight_turn_heavy(struct weight *weight) {
    if (weight->state != WEIGHT_HEAVY || !weight->times_heavy)
        weight->times_heavy++;
    weight->state = WEIGHT_HEAVY;
    weight->light_for = 0;
}

/* The time doubles whenever the thread turns heavy, up to about a minute. */
static int64_t time_to_turn_light(const struct weight *weight) {
    if (weight->state != WEIGHT_HEAVY || !weight->times_heavy)
        return LIGHT_AFTER;
    return LIGHT_AGAIN_AFTER << (weight->times_heavy < 6 ? weight->times_heavy - 1 : 5);
}

void weight_stay_light(struct weight *weight, int64_t span) {
    weight->light_for += span;
    if (weight->light_for >= time_to_turn_light(weight))
        weight->state = WEIGHT_LIGHT;
}

void weight_observe(struct weight *weight, struct sample sample, bool narrowed, bool woken) {
    int64_t demand = sample.run + sample.wait;
    /* Two busy threads on one CPU each run just under half the time, and wait just under half. */
    bool lacks_cpu = narrowed && (sample.wait * 2 > sample.span || demand * 4 > sample.span * 3);
    if (sample.span < SHORTEST_SAMPLE)
        return;
    if (sample.run * 2 > sample.span || lacks_cpu)
        weight_turn_heavy(weight);
    else if (sample_is_busy(sample))
        weight->light_for = 0;
    else if (woken || weight->times_heavy)
        weight_stay_light(weight, sample.span);
    else if (weight->state == WEIGHT_HEAVY)
        weight->state = WEIGHT_UNKNOWN; /* it was heavy only because its site is */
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
        site->light_for = 0;
    else /* A pause between two bursts is no sign that the next will be light. */
        weight_stay_light(site, span < LIGHT_AFTER / 2 ? span : LIGHT_AFTER / 2);
    *window = (struct weight_window){now, 0};
}
