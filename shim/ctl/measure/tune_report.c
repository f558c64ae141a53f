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
        return "no placement";
    if (candidate->threads)
        text_add(&text, "%d thread%s", candidate->threads, text_plural(candidate->threads));
    else
        text_add(&text, "auto");
    if (candidate->layout != LAYOUT_PLAN)
        text_add(&text, ", %s", candidates_layout_name(candidate->layout));
    return buffer;
}

const char *tune_summarise(const struct tune_result *result) {
    static char buffer[200];
    const struct comparison *it = &result->comparison;
    if (result->confirmed)
        snprintf(buffer, sizeof buffer,
                 "%.2f times no placement (%.2f to %.2f) in %d fresh rounds: %s", it->ratio,
                 it->low, it->high, result->search->rounds, metric_verdict_in_words(it));
    else
        snprintf(buffer, sizeof buffer, "about %.2f times no placement, not confirmed", it->ratio);
    return buffer;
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
    puts(tune_summarise(result));
    if (!result->best) {
        puts(result->search->space->fixed_threads
                 ? "Keep placement off in this engine. Its thread count was not measured."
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
    json_bool("confirmed", result->confirmed);
    json_integer("rounds", result->search->rounds);
    json_array("trials");
    for (const struct tune_trial *it = result->trials; it < result->trials + result->trial_count;
         it++) {
        json_object(NULL);
        json_string("stage", it->stage == STAGE_SEARCH ? "search" : "confirm");
        json_real("figure", it->figure);
        print_settings("settings", space, it->placed ? &it->candidate : NULL);
        json_end();
    }
    json_end();
    json_end();
}
