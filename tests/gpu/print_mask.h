#pragma once

#include <stdio.h>
#include <string.h>

/* The kernel's answer for the calling thread. Returns 0 on success. */
static inline int print_mask(void) {
    char line[256];
    FILE *status = fopen("/proc/thread-self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (!strncmp(line, "Cpus_allowed_list:", 18))
            fputs(line, stdout);
    return !status || fclose(status);
}
