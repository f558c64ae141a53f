#include "shim/ctl/measure/load_report.h"

#include "plan/base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *next_line(const char *at) {
    at = strchr(at, '\n');
    return at ? at + 1 : NULL;
}

/* What follows `label` in the first line that begins with it, or "". Indentation is skipped. */
static const char *after(const char *output, const char *label) {
    for (const char *line = output; line; line = next_line(line))
        if (text_starts(line + strspn(line, " \t"), label))
            return line + strspn(line, " \t") + strlen(label);
    return "";
}

/* A script may run its tool several times. The last report gives the rate and the latencies, and
 * the requests and failures of all count. */
static const char *after_last(const char *output, const char *label) {
    const char *last = "";
    for (const char *found = output; *(found = after(found, label));)
        last = found;
    return last;
}

static double number_after(const char *output, const char *label) {
    return strtod(after_last(output, label), NULL);
}

/* Adds up the numbers in all such lines, as in "connect 0, read 2, write 0, timeout 7". */
static double sum_after(const char *output, const char *label) {
    double sum = 0;
    for (const char *at = output; *(at = after(at, label));)
        for (char *end; *(at += strcspn(at, "0123456789\n")) > '\n'; at = end)
            sum += strtod(at, &end);
    return sum;
}

/* wrk writes each time in the unit that suits it. */
static double wrk_milliseconds(const char *text) {
    char *unit;
    double time = strtod(text, &unit);
    return text_starts(unit, "us")   ? time / 1000
           : text_starts(unit, "ms") ? time
           : text_starts(unit, "m")  ? time * 60000
                                     : time * 1000;
}

static struct load_report read_wrk(const char *output) {
    double requests = 0;
    for (const char *line = output; line; line = next_line(line)) {
        char *end;
        double number = strtod(line + strspn(line, " "), &end);
        requests += *line != '\n' && text_starts(end, " requests in ") ? number : 0;
    }
    return (struct load_report){
        .tool = "wrk",
        .rate = number_after(output, "Requests/sec:"),
        .median = wrk_milliseconds(after_last(output, "50%")),
        .tail = wrk_milliseconds(after_last(output, "99%")),
        .requests = requests,
        .failed =
            sum_after(output, "Non-2xx or 3xx responses:") + sum_after(output, "Socket errors:"),
        .hint = "; wrk also counts one that takes longer than its --timeout, which is 2 s"};
}

/* Some releases of hey print the percent sign twice. */
static double hey_milliseconds(const char *output, const char *percentile) {
    const char *rest = after_last(output, percentile);
    return 1000 * strtod(rest + strspn(rest, "% in"), NULL);
}

/* One list has rows such as "[200] 75 responses", and the other "[3] connection refused". */
static struct load_report read_hey(const char *output) {
    struct load_report report = {.tool = "hey",
                                 .rate = number_after(output, "Requests/sec:"),
                                 .median = hey_milliseconds(output, "50%"),
                                 .tail = hey_milliseconds(output, "99%"),
                                 .hint = ""};
    const char *errors = strstr(output, "Error distribution:");
    for (const char *row = after(output, "Status code distribution:"); (row = next_line(row));) {
        char *end;
        if (!text_starts(row, "  ["))
            continue;
        double bracketed = strtod(row + 3, &end);
        bool is_error = errors && row > errors;
        double count = is_error ? bracketed : strtod(end + (*end == ']'), NULL);
        report.requests += count;
        report.failed += is_error || bracketed >= 400 ? count : 0;
    }
    return report;
}

static struct load_report read_apache_bench(const char *output) {
    return (struct load_report){
        .tool = "ApacheBench",
        .rate = number_after(output, "Requests per second:"),
        .median = number_after(output, "50%"),
        .tail = number_after(output, "99%"),
        .requests = sum_after(output, "Complete requests:"),
        .failed = sum_after(output, "Failed requests:") + sum_after(output, "Non-2xx responses:"),
        .hint = "; without -l, ApacheBench also counts an answer whose length differs from the "
                "first"};
}

struct load_report load_report_read(const char *output) {
    if (*after(output, "Transfer/sec:") && strstr(output, " requests in "))
        return read_wrk(output);
    if (*after(output, "Requests/sec:") && *after(output, "Status code distribution:"))
        return read_hey(output);
    if (*after(output, "Complete requests:") && *after(output, "Concurrency Level:"))
        return read_apache_bench(output);
    return (struct load_report){0};
}
