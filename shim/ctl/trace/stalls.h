/* What stalls.bpf.c and stalls.c share. Pids are those of placectl's pid namespace; 0 is outside
 * it. */
#pragma once

struct stall {
    unsigned long long since, length; /* nanoseconds */
    int pid, tid;                     /* of whoever took the CPU */
    char name[16];
};

struct stall_filter {
    unsigned int pid_namespace;
};

#ifndef __bpf__
#include <stdbool.h>
#include <stdint.h>

typedef void stall_handler(const struct stall *stall, void *context);

/* Loads and attaches the program. NULL, or what is missing. */
const char *stalls_open(stall_handler *handler, void *context);
void stalls_watch(int tid, bool watched);
/* Hands over the stalls that have ended since the last call. */
void stalls_drain(void);
/* Returns how many stalls were lost. */
uint64_t stalls_close(void);
#endif
