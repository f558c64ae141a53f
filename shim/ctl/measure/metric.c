#include "shim/ctl/measure/metric.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PLOT_WIDTH = 50 };

static const char *const arm_names[ARM_COUNT] = {"on", "off", "control"};

/* People write \d, which POSIX lacks. */
static char *spell_out_digits(const char *pattern) {
    size_t size = 3 * strlen(pattern) + 1;
    struct text out = text_in(cli_alloc(size), size);
    bool bracketed = false;
    for (const char *at = pattern; *at; at++) {
        if (text_starts(at, "\\d") && ++at) {
            text_add(&out, bracketed ? "0-9" : "[0-9]");
        } else if (*at == '\\' && at[1] && !bracketed) {
            text_add(&out, "\\%c", *++at);
        } else {
            bracketed = *at == '[' || (bracketed && *at != ']');
            text_add(&out, "%c", *at);
        }
    }
    return out.data;
}

void metric_compile(struct metric *metric, const char *pattern) {
    char cause[100], *spelled = spell_out_digits(pattern);
    int error = regcomp(&metric->regex, spelled, REG_EXTENDED | REG_NEWLINE);
    free(spelled);
    if (error) {
        regerror(error, &metric->regex, cause, sizeof cause);
        cli_fail(EXIT_USAGE, "--metric '%s': %s", cli_safe(pattern), cause);
    }
    if (metric->regex.re_nsub < 1)
        cli_fail(EXIT_USAGE,
                 "--metric '%s': needs a group around the number, as in '([0-9.]+) tok/s'",
                 cli_safe(pattern));
    metric->kind = METRIC_PATTERN;
    metric->pattern = pattern;
}

/* The last match counts: engines print running figures, and then the total. */
static double find_pattern(const struct metric *metric, const char *output) {
    char *found = NULL, *end;
    regmatch_t match[2];
    for (const char *at = output; *at && !regexec(&metric->regex, at, 2, match,
                                                  at > output && at[-1] != '\n' ? REG_NOTBOL : 0);
         at += match[0].rm_eo ? match[0].rm_eo : 1) {
        if (match[1].rm_eo <= match[1].rm_so)
            continue;
        free(found);
        found = cli_format("%.*s", match[1].rm_eo - match[1].rm_so, at + match[1].rm_so);
    }
    if (!found)
        cli_fail(EXIT_FAILURE, "--metric '%s' matches nothing in the command's output",
                 cli_safe(metric->pattern));
    double figure = strtod(found, &end);
    if (*text_skip_space(end) || !isfinite(figure) || figure <= 0)
        cli_fail(EXIT_FAILURE, "--metric '%s' captured '%s', which is not a positive number",
                 cli_safe(metric->pattern), cli_safe(found));
    free(found);
    return figure;
}

struct metric metric_of_kind(enum metric_kind kind) {
    return (struct metric){.kind = kind, .lower_is_better = kind != METRIC_RATE};
}

struct metric metric_default(const struct trial *trial) {
    return metric_of_kind(trial->load.tool ? METRIC_RATE : METRIC_WALL_TIME);
}

double metric_figure(const struct metric *metric, const struct trial *trial) {
    const struct load_report *load = &trial->load;
    switch (metric->kind) {
    case METRIC_PATTERN:
        return find_pattern(metric, trial->output);
    case METRIC_RATE:
        return load->rate;
    case METRIC_MEDIAN:
        return load->median;
    case METRIC_TAIL:
        return load->tail;
    case METRIC_CPU_A_REQUEST:
        return load->tool ? 1000 * trial->server_seconds / load->requests : 0;
    case METRIC_CPU_A_RUN:
        return load->tool ? 0 : trial->server_seconds;
    default:
        return trial->seconds;
    }
}

double metric_demand(const struct metric *metric, const struct trial *trial) {
    double figure = metric_figure(metric, trial);
    if (!isfinite(figure) || figure <= 0)
        cli_fail(EXIT_FAILURE, "the command's output gives no %s this time", metric_name(metric));
    return figure;
}

const char *metric_name(const struct metric *metric) {
    static const char *const names[METRIC_KIND_COUNT] = {
        [METRIC_WALL_TIME] = "wall time",
        [METRIC_RATE] = "requests a second",
        [METRIC_MEDIAN] = "median latency in ms",
        [METRIC_TAIL] = "99th-percentile latency in ms",
        [METRIC_CPU_A_REQUEST] = "server's CPU time in ms a request",
        [METRIC_CPU_A_RUN] = "server's CPU time in seconds"};
    return metric->pattern ? metric->pattern : names[metric->kind];
}

static void plot_arm(const struct metric *metric, int rounds, enum arm arm, double low,
                     double high) {
    char dots[PLOT_WIDTH + 1] = {0};
    double mean = 0;
    memset(dots, ' ', PLOT_WIDTH);
    for (int i = 0; i < rounds; i++) {
        double figure = metric->figures[i][arm];
        int at = high > low ? (int)lround((figure - low) / (high - low) * (PLOT_WIDTH - 1))
                            : PLOT_WIDTH / 2;
        dots[at] = dots[at] == ' ' ? 'o' : 'O';
        mean += log(figure) / rounds;
    }
    printf("  %-8s %10.5g  |%s|\n", arm_names[arm], exp(mean), dots);
}

const char *metric_verdict_in_words(const struct comparison *result) {
    return stats_is_inconclusive(result) ? "no difference (inconclusive)"
                                         : stats_verdict_name(result->verdict);
}

void metric_print(const struct metric *metric, int rounds) {
    double low = INFINITY, high = 0;
    for (int i = 0; i < rounds * ARM_COUNT; i++) {
        low = fmin(low, metric->figures[i / ARM_COUNT][i % ARM_COUNT]);
        high = fmax(high, metric->figures[i / ARM_COUNT][i % ARM_COUNT]);
    }
    printf("%s%s (%s is better)\n", cli_safe(metric_name(metric)),
           metric->kind == METRIC_WALL_TIME ? " in seconds" : "",
           metric->lower_is_better ? "lower" : "higher");
    for (int arm = 0; arm < ARM_COUNT; arm++)
        plot_arm(metric, rounds, (enum arm)arm, low, high);
    const struct comparison *result = &metric->result;
    printf("%24s%-*.5g%*.5g\n", "", PLOT_WIDTH / 2, low, PLOT_WIDTH / 2, high);
    printf("  ratio %.3f (%.3f to %#.4g), A/A control %.3f: %s\n\n", result->ratio, result->low,
           result->high, result->control_ratio, metric_verdict_in_words(result));
}

void metric_print_result(const struct comparison *result) {
    json_real("ratio", result->ratio);
    json_real("low", result->low);
    json_real("high", result->high);
    json_real("control_ratio", result->control_ratio);
    json_string("verdict", stats_verdict_name(result->verdict));
}

void metric_print_json(const struct metric *metric, int rounds) {
    json_object(NULL);
    json_string("metric", metric_name(metric));
    json_bool("lower_is_better", metric->lower_is_better);
    metric_print_result(&metric->result);
    for (int arm = 0; arm < ARM_COUNT; arm++) {
        json_array(arm_names[arm]);
        for (int i = 0; i < rounds; i++)
            json_real(NULL, metric->figures[i][arm]);
        json_end();
    }
    json_end();
}
