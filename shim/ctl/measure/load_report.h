/* Reads the report that a load generator has printed: wrk, hey or ApacheBench. Pure functions. */
#pragma once

/* A figure that the report does not give is 0. */
struct load_report {
    const char *tool;    /* NULL if the output is none of theirs */
    double rate;         /* in requests a second */
    double median, tail; /* the 50th and the 99th percentile of latency, in milliseconds */
    double requests, failed;
    const char *hint; /* on what counts as a failure, for when there are any; may be empty */
};

struct load_report load_report_read(const char *output);
