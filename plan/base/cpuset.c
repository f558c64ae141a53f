#include "plan/base/cpuset.h"

#include <string.h>

static bool in_range(int cpu) {
    return cpu >= 0 && cpu < CPU_LIMIT;
}

static unsigned long bit(int cpu) {
    return 1UL << (cpu % CPUSET_WORD_BITS);
}

static unsigned long word_at(const struct cpuset *set, int index) {
    return index < set->used ? set->words[index] : 0;
}

static void extend(struct cpuset *set, int used) {
    while (set->used < used)
        set->words[set->used++] = 0;
}

static void trim(struct cpuset *set) {
    while (set->used && !set->words[set->used - 1])
        set->used--;
}

bool cpuset_has(const struct cpuset *set, int cpu) {
    return in_range(cpu) && (word_at(set, cpu / CPUSET_WORD_BITS) & bit(cpu));
}

void cpuset_add(struct cpuset *set, int cpu) {
    if (!in_range(cpu))
        return;
    extend(set, cpu / CPUSET_WORD_BITS + 1);
    set->words[cpu / CPUSET_WORD_BITS] |= bit(cpu);
}

void cpuset_remove(struct cpuset *set, int cpu) {
    if (!cpuset_has(set, cpu))
        return;
    set->words[cpu / CPUSET_WORD_BITS] &= ~bit(cpu);
    trim(set);
}

void cpuset_clear(struct cpuset *set) {
    set->used = 0;
}

void cpuset_fill(struct cpuset *set) {
    memset(set->words, 0xff, sizeof set->words);
    set->used = CPUSET_WORDS;
}

void cpuset_only(struct cpuset *set, int cpu) {
    cpuset_clear(set);
    cpuset_add(set, cpu);
}

void cpuset_copy(struct cpuset *set, const struct cpuset *other) {
    set->used = other->used;
    for (int i = 0; i < other->used; i++)
        set->words[i] = other->words[i];
}

size_t cpuset_size(const struct cpuset *set) {
    return (size_t)set->used * sizeof *set->words;
}

bool cpuset_import(struct cpuset *set, long size) {
    set->used = size > 0 ? (int)((size_t)size / sizeof *set->words) : 0;
    trim(set);
    return set->used;
}

void cpuset_export(const struct cpuset *set, void *mask, size_t size) {
    size_t filled = size < cpuset_size(set) ? size : cpuset_size(set);
    memcpy(mask, set->words, filled);
    memset((char *)mask + filled, 0, size - filled);
}

int cpuset_next(const struct cpuset *set, int from) {
    if (!in_range(from))
        return -1;
    int index = from / CPUSET_WORD_BITS;
    unsigned long word = word_at(set, index) & ~(bit(from) - 1);
    while (!word && ++index < set->used)
        word = set->words[index];
    return word ? index * CPUSET_WORD_BITS + __builtin_ctzl(word) : -1;
}

int cpuset_single(const struct cpuset *set) {
    int first = cpuset_next(set, 0);
    return first >= 0 && cpuset_next(set, first + 1) < 0 ? first : -1;
}

int cpuset_count(const struct cpuset *set) {
    int count = 0;
    for (int i = 0; i < set->used; i++)
        count += __builtin_popcountl(set->words[i]);
    return count;
}

bool cpuset_empty(const struct cpuset *set) {
    return !set->used;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b) {
    return cpuset_within(a, b) && cpuset_within(b, a);
}

bool cpuset_within(const struct cpuset *part, const struct cpuset *whole) {
    for (int i = 0; i < part->used; i++)
        if (part->words[i] & ~word_at(whole, i))
            return false;
    return true;
}

bool cpuset_meets(const struct cpuset *a, const struct cpuset *b) {
    for (int i = 0; i < a->used; i++)
        if (a->words[i] & word_at(b, i))
            return true;
    return false;
}

uint64_t cpuset_hash(const struct cpuset *set) {
    return text_hash(TEXT_HASH_START, set->words, cpuset_size(set));
}

void cpuset_and(struct cpuset *set, const struct cpuset *other) {
    for (int i = 0; i < set->used; i++)
        set->words[i] &= word_at(other, i);
    trim(set);
}

void cpuset_or(struct cpuset *set, const struct cpuset *other) {
    extend(set, other->used);
    for (int i = 0; i < other->used; i++)
        set->words[i] |= other->words[i];
}

void cpuset_minus(struct cpuset *set, const struct cpuset *other) {
    for (int i = 0; i < set->used; i++)
        set->words[i] &= ~word_at(other, i);
    trim(set);
}

bool cpuset_narrow(struct cpuset *set, const struct cpuset *other) {
    if (!cpuset_meets(set, other))
        return false;
    cpuset_and(set, other);
    return true;
}

void cpulist_add(struct cpulist *list, int cpu) {
    if (in_range(cpu) && list->count < CPU_LIMIT)
        list->cpus[list->count++] = (uint16_t)cpu;
}
