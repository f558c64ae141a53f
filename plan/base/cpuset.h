/* Sets and ordered lists of CPUs, and Linux's two ways to write them. */
#pragma once

#include "plan/base/text.h"

enum {
    CPU_LIMIT = 8192, /* the largest NR_CPUS that a kernel can be built with */
    CPUSET_WORD_BITS = 8 * sizeof(unsigned long),
    CPUSET_WORDS = CPU_LIMIT / CPUSET_WORD_BITS,
    CPUSET_TEXT_SIZE = 5 * CPU_LIMIT, /* holds any set as a LIST */
};

/* Work on a set costs as much as its highest CPU asks for, not CPU_LIMIT. A zeroed one is empty. */
struct cpuset {
    int used; /* words, the last of which is not 0; the rest mean nothing */
    unsigned long words[CPUSET_WORDS]; /* laid out as the kernel's affinity mask */
};

struct cpulist {
    int count;
    uint16_t cpus[CPU_LIMIT];
};

#define cpuset_each(cpu, set)                                                                      \
    for (int(cpu) = cpuset_next(set, 0); (cpu) >= 0; (cpu) = cpuset_next(set, (cpu) + 1))

/* A CPU out of range, such as -1 for "none", is in no set and cannot be added. */
bool cpuset_has(const struct cpuset *set, int cpu);
void cpuset_add(struct cpuset *set, int cpu);
void cpuset_remove(struct cpuset *set, int cpu);
void cpuset_clear(struct cpuset *set);
void cpuset_fill(struct cpuset *set);
void cpuset_only(struct cpuset *set, int cpu);
/* As an assignment, but of the used words alone. */
void cpuset_copy(struct cpuset *set, const struct cpuset *other);

/* The bytes of `words` to give the kernel. */
size_t cpuset_size(const struct cpuset *set);
/* Takes in the `size` bytes that the kernel wrote to `words`, or an error. False if that is empty.
 */
bool cpuset_import(struct cpuset *set, long size);
/* Fills a program's mask of `size` bytes. */
void cpuset_export(const struct cpuset *set, void *mask, size_t size);

/* The lowest member from `from` on, or -1. */
int cpuset_next(const struct cpuset *set, int from);
/* The only member, or -1. */
int cpuset_single(const struct cpuset *set);
int cpuset_count(const struct cpuset *set);
bool cpuset_empty(const struct cpuset *set);
bool cpuset_equal(const struct cpuset *a, const struct cpuset *b);
bool cpuset_within(const struct cpuset *part, const struct cpuset *whole);
bool cpuset_meets(const struct cpuset *a, const struct cpuset *b);
uint64_t cpuset_hash(const struct cpuset *set);

void cpuset_and(struct cpuset *set, const struct cpuset *other);
void cpuset_or(struct cpuset *set, const struct cpuset *other);
void cpuset_minus(struct cpuset *set, const struct cpuset *other);
/* As cpuset_and, unless that would leave nothing. Says whether it was done. */
bool cpuset_narrow(struct cpuset *set, const struct cpuset *other);

void cpulist_add(struct cpulist *list, int cpu);

/* Reads a LIST such as "24,26-31", "0-15:2" or "0-15:2/4". `order`, if given, gets the CPUs as
 * written, each once. Returns NULL, or what is wrong. */
const char *cpuset_parse(struct cpuset *set, struct cpulist *order, const char *list);
extern const char cpuset_past_limit[];
/* Reads a hex mask such as "ff,00000003". */
bool cpuset_parse_mask(struct cpuset *set, const char *mask);
void cpuset_format(struct text *text, const struct cpuset *set);
void cpulist_format(struct text *text, const struct cpulist *list);
