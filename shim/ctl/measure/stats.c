#include "shim/ctl/measure/stats.h"

#include <math.h>

#define NEGLIGIBLE 0.01
#define NOTICEABLE 0.03

/* With t = sqrt(freedom) tan(angle), the density is a power of the angle's cosine, whose integral
 * has a recurrence: this is P(|T| < t). */
static double t_within(double angle, int freedom) {
    double part = freedom % 2 ? angle : sin(angle), whole = freedom % 2 ? M_PI_2 : 1;
    for (int power = 3 - freedom % 2; power < freedom; power += 2) {
        part = (pow(cos(angle), power - 1) * sin(angle) + (power - 1) * part) / power;
        whole *= (double)(power - 1) / power;
    }
    return part / whole;
}

double stats_t(double confidence, int freedom) {
    double low = 0, high = M_PI_2;
    for (int i = 0; i < 50; i++) {
        double middle = (low + high) / 2;
        *(t_within(middle, freedom) < confidence ? &low : &high) = middle;
    }
    return sqrt(freedom) * tan(low);
}

/* Within a round, so that drift between rounds cancels; in logarithms, so that ratios are
 * symmetric. */
static double effect_of(const double *round) {
    return log(round[ARM_ON]) - (log(round[ARM_OFF]) + log(round[ARM_CONTROL])) / 2;
}

struct comparison stats_compare(double (*figures)[ARM_COUNT], int rounds, bool lower_is_better,
                                int metrics) {
    double sign = lower_is_better ? -1 : 1, effect = 0, control = 0, variance = 0;
    for (int i = 0; i < rounds; i++) {
        effect += sign * effect_of(figures[i]) / rounds;
        control += sign * log(figures[i][ARM_CONTROL] / figures[i][ARM_OFF]) / rounds;
    }
    for (int i = 0; i < rounds; i++)
        variance += pow(sign * effect_of(figures[i]) - effect, 2) / (rounds - 1);
    double margin =
        stats_t(1 - (1 - STATS_CONFIDENCE) / metrics, rounds - 1) * sqrt(variance / rounds);

    struct comparison result = {exp(effect), exp(effect - margin), exp(effect + margin),
                                exp(control), VERDICT_NONE};
    if (fabs(effect) > margin && fabs(effect) > fabs(control) &&
        fabs(result.ratio - 1) > NEGLIGIBLE)
        result.verdict = effect > 0 ? VERDICT_FASTER : VERDICT_SLOWER;
    return result;
}

bool stats_is_inconclusive(const struct comparison *result) {
    return result->verdict == VERDICT_NONE &&
           (result->low < 1 - NOTICEABLE || result->high > 1 + NOTICEABLE);
}

/* Settled means that the interval leaves out 1, or else lies within NOTICEABLE of it. */
double stats_rounds_needed(const struct comparison *result, int rounds, int metrics) {
    double confidence = 1 - (1 - STATS_CONFIDENCE) / metrics, effect = fabs(log(result->ratio));
    double deviation =
        log(result->high / result->ratio) * sqrt(rounds) / stats_t(confidence, rounds - 1);
    double margin = 0.8 * fmax(effect, NOTICEABLE - effect), needed = rounds + 1;
    while (needed < 1e5 &&
           stats_t(confidence, (int)fmin(needed - 1, 200)) * deviation / sqrt(needed) > margin)
        needed = ceil(needed * 1.1);
    return needed;
}

const char *stats_verdict_name(enum verdict verdict) {
    static const char *const names[] = {"no difference", "faster", "slower"};
    return names[verdict];
}
