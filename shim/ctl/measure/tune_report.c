#include "shim/ctl/measure/tune_report.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/json.h"
#include "shim/ctl/measure/metric.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BAR_WIDTH = 30, LABEL_WIDTH = 36 };

const char *tune_describe(const struct candidate *candidate) {
    static char buffer[80];
    struct text text = TEXT(buffer);
    if (!candidate)
        return "libplace off";
    if (candidate->threads)
        text_add(&text, "%d thread%s", candidate->threads, text_plural(candidate->threads));
    else
        text_add(&text, "auto");
    if (candidate->layout != LAYOUT_PLAN)
        text_add(&text, ", %s", candidates_layout_name(candidate->layout));
    return buffer;
}

static bool is_same(const struct candidate *a, const struct candidate *b) {
    return a && b ? a->threads == b->threads && a->layout == b->layout : a == b;
}

/* The means of a candidate's fresh runs. Its `seconds` are the server's CPU time. */
struct means {
    double seconds;
    struct load_report load;
};

static struct means find_means(const struct tune_result *result,
                               const struct candidate *candidate) {
    struct means means = {0};
    int runs = 0;
    for (const struct tune_trial *it = result->trials; it < result->trials + result->trial_count;
         it++) {
        if (it->stage != STAGE_CONFIRM || !is_same(it->placed ? &it->candidate : NULL, candidate))
            continue;
        runs++;
        means.seconds += (it->server_seconds - means.seconds) / runs;
        means.load.rate += (it->load.rate - means.load.rate) / runs;
        means.load.median += (it->load.median - means.load.median) / runs;
        means.load.tail += (it->load.tail - means.load.tail) / runs;
        means.load.requests += (it->load.requests - means.load.requests) / runs;
    }
    return means;
}

static bool is_fixed(const struct tune_result *result) {
    return result->search->has_challenger && is_same(result->best, &result->search->challenger);
}

const char *tune_summarise(const struct tune_result *result) {
    const struct comparison *it = &result->comparison;
    if (!result->confirmed)
        return cli_format("about %.2f times the speed without libplace, not confirmed", it->ratio);
    const char *line = cli_format(
        "%.2f times the speed without libplace (%.2f to %.2f) in %d fresh rounds: %s", it->ratio,
        it->low, it->high, result->search->rounds, metric_verdict_in_words(it));
    if (!is_fixed(result))
        return line;
    double rate = find_means(result, result->best).load.rate;
    return cli_format("%s. It is %.2f times as fast as auto under the load of %s%s. At another "
                      "load it may be slower than auto",
                      line, result->search->against_auto.ratio, result->load_program,
                      rate > 0 ? cli_format(", at %.0f requests a second", rate) : "");
}

static void print_means(const struct tune_result *result, const struct candidate *candidate) {
    struct means it = find_means(result, candidate);
    if (it.load.rate <= 0 && it.seconds <= 0)
        return;
    printf("%s:\n ", tune_describe(candidate));
    if (it.load.rate > 0)
        printf(" %.1f requests a second.", it.load.rate);
    if (it.load.median > 0 && it.load.tail > 0)
        printf(" Median %.1f ms, 99th percentile %.1f ms.", it.load.median, it.load.tail);
    if (it.seconds > 0)
        printf("%s The server used %.1f ms of CPU time a %s.", it.load.rate > 0 ? "\n " : "",
               1000 * it.seconds / fmax(it.load.requests, 1), it.load.rate > 0 ? "request" : "run");
    putchar('\n');
}

static int by_layout_and_count(const void *left, const void *right) {
    const struct candidate *a = &((const struct tried_candidate *)left)->candidate,
                           *b = &((const struct tried_candidate *)right)->candidate;
    return a->layout != b->layout ? (int)a->layout - (int)b->layout : a->threads - b->threads;
}

static void draw_speeds(const struct tune_result *result) {
    struct search sorted = *result->search;
    double fastest = 0;
    qsort(sorted.tried, (size_t)sorted.count, sizeof *sorted.tried, by_layout_and_count);
    for (int i = 0; i < sorted.count; i++)
        fastest = fmax(fastest, search_speed(&sorted.tried[i]));
    printf("Speed by thread count; the figure is %s\n", cli_safe(result->figure_name));
    for (const struct tried_candidate *it = sorted.tried; it < sorted.tried + sorted.count; it++) {
        double speed = search_speed(it);
        if (!it->runs)
            continue;
        printf("  %-*s", LABEL_WIDTH, tune_describe(&it->candidate));
        if (speed > 0)
            printf("%10.4g  %.*s\n", result->lower_is_better ? 1 / speed : speed,
                   (int)lround(BAR_WIDTH * speed / fastest), "##############################");
        else
            printf("%10s  ended early as too slow\n", "");
    }
}

void tune_print(const struct tune_result *result) {
    draw_speeds(result);
    printf("\nBest of %zu runs: %s%s%s\n", result->trial_count, cli_colour("1"),
           tune_describe(&result->search->best), cli_colour("0"));
    cli_wrap(tune_summarise(result), 0, 0);
    if (result->search->has_challenger &&
        !is_same(&result->search->best, &result->search->challenger))
        printf("The search's favourite (%s) did not clearly beat auto in fresh rounds.\n",
               tune_describe(&result->search->challenger));
    print_means(result, &result->search->best);
    print_means(result, NULL);
    if (!result->best) {
        puts(result->search->space->fixed_threads
                 ? "Keep libplace off in this engine. Its thread count was not measured."
                 : "Run this engine without libplace.");
        return;
    }
    if (result->confirmed && result->comparison.verdict == VERDICT_NONE)
        puts("No gain was shown, so these settings may be no better than the engine's own:");
    for (const char *const *word = candidates_settings(result->search->space, result->best); *word;
         word++)
        printf("  %s\n", *word);
}

static void print_settings(const char *name, const struct search_space *space,
                           const struct candidate *candidate) {
    json_object(name);
    for (const char *const *word = candidates_settings(space, candidate); *word; word++) {
        char *variable = cli_format("%.*s", (int)strcspn(*word, "="), *word);
        json_string(variable, *word + strlen(variable) + 1);
        free(variable);
    }
    json_end();
}

void tune_print_json(const struct tune_result *result) {
    const struct search_space *space = result->search->space;
    json_object(NULL);
    print_settings("best", space, result->best);
    metric_print_result(&result->comparison);
    if (is_fixed(result))
        json_real("ratio_to_auto", result->search->against_auto.ratio);
    json_bool("confirmed", result->confirmed);
    json_integer("rounds", result->search->rounds);
    json_array("trials");
    for (const struct tune_trial *it = result->trials; it < result->trials + result->trial_count;
         it++) {
        json_object(NULL);
        json_string("stage", it->stage == STAGE_SEARCH ? "search" : "confirm");
        json_real("figure", it->figure);
        if (it->server_seconds > 0)
            json_real("server_cpu_seconds", it->server_seconds);
        print_settings("settings", space, it->placed ? &it->candidate : NULL);
        json_end();
    }
    json_end();
    json_end();
}
