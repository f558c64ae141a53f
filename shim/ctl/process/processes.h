/* Whole processes, as /proc tells of them. */
#pragma once

#include "plan/base/procfs.h"

#include <stdio.h>
#include <sys/types.h>

struct process_entry {
    pid_t pid;
    struct task_stat stat;
};

struct processes {
    struct process_entry *entries;
    size_t count;
};

/* All but placectl itself and those that have ended. The caller frees `entries`. */
struct processes processes_list(void);
/* The same with those whose main thread has ended, though others of their threads may run on. */
struct processes processes_list_with_zombies(void);
/* NULL if it is not among them. */
const struct process_entry *processes_find(const struct processes *all, pid_t pid);
bool processes_descends(const struct processes *all, pid_t pid, pid_t ancestor);
/* The CPU time, in CPUs, that a process used over `seconds` since the listing `before`. */
double processes_load(const struct processes *before, const struct process_entry *now,
                      double seconds);
/* The same for the children that it has waited for between the two listings. */
double processes_children_load(const struct processes *before, const struct processes *after,
                               const struct process_entry *now, double seconds);

/* A file in its folder of /proc, or NULL. */
FILE *processes_open(pid_t pid, const char *name);
/* The words of its "cmdline" or its "environ", then NULL. Good until the next call. */
char **processes_words(pid_t pid, const char *file);

struct mapping {
    uint64_t inode;
    const char *path;
};

/* Whether one of its mappings passes `test`. */
bool processes_find_mapping(pid_t pid, bool (*test)(const struct mapping *, void *context),
                            void *context);
/* Whether it has mapped a file whose base name passes `test`. */
bool processes_maps(pid_t pid, bool (*test)(const char *file_name));
bool processes_has_libplace(pid_t pid);
