#include "plan/cpuset.h"

#include <string.h>

const char cpuset_past_limit[] = "CPU numbers end at 8191";

static bool in_range(int cpu) {
    return cpu >= 0 && cpu < CPU_LIMIT;
}

static unsigned long bit(int cpu) {
    return 1UL << (cpu % CPUSET_WORD_BITS);
}

bool cpuset_has(const struct cpuset *set, int cpu) {
    return in_range(cpu) && (set->words[cpu / CPUSET_WORD_BITS] & bit(cpu));
}

void cpuset_add(struct cpuset *set, int cpu) {
    if (in_range(cpu))
        set->words[cpu / CPUSET_WORD_BITS] |= bit(cpu);
}

void cpuset_remove(struct cpuset *set, int cpu) {
    if (in_range(cpu))
        set->words[cpu / CPUSET_WORD_BITS] &= ~bit(cpu);
}

void cpuset_clear(struct cpuset *set) {
    memset(set, 0, sizeof *set);
}

void cpuset_fill(struct cpuset *set) {
    memset(set, 0xff, sizeof *set);
}

void cpuset_only(struct cpuset *set, int cpu) {
    cpuset_clear(set);
    cpuset_add(set, cpu);
}

int cpuset_next(const struct cpuset *set, int from) {
    if (!in_range(from))
        return -1;
    int index = from / CPUSET_WORD_BITS;
    unsigned long word = set->words[index] & ~(bit(from) - 1);
    while (!word && ++index < CPUSET_WORDS)
        word = set->words[index];
    return word ? index * CPUSET_WORD_BITS + __builtin_ctzl(word) : -1;
}

int cpuset_single(const struct cpuset *set) {
    int first = cpuset_next(set, 0);
    return first >= 0 && cpuset_next(set, first + 1) < 0 ? first : -1;
}

int cpuset_count(const struct cpuset *set) {
    int count = 0;
    for (int i = 0; i < CPUSET_WORDS; i++)
        if (set->words[i])
            count += __builtin_popcountl(set->words[i]);
    return count;
}

bool cpuset_empty(const struct cpuset *set) {
    return cpuset_next(set, 0) < 0;
}

bool cpuset_equal(const struct cpuset *a, const struct cpuset *b) {
    return !memcmp(a, b, sizeof *a);
}

bool cpuset_within(const struct cpuset *part, const struct cpuset *whole) {
    unsigned long outside = 0;
    for (int i = 0; i < CPUSET_WORDS; i++)
        outside |= part->words[i] & ~whole->words[i];
    return !outside;
}

bool cpuset_meets(const struct cpuset *a, const struct cpuset *b) {
    for (int i = 0; i < CPUSET_WORDS; i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

uint64_t cpuset_hash(const struct cpuset *set) {
    uint64_t hash = TEXT_HASH_START;
    for (int i = 0; i < CPUSET_WORDS; i++)
        if (set->words[i])
            hash = text_hash(hash + (uint64_t)i, &set->words[i], sizeof set->words[i]);
    return hash;
}

void cpuset_and(struct cpuset *set, const struct cpuset *other) {
    for (int i = 0; i < CPUSET_WORDS; i++)
        set->words[i] &= other->words[i];
}

void cpuset_or(struct cpuset *set, const struct cpuset *other) {
    for (int i = 0; i < CPUSET_WORDS; i++)
        set->words[i] |= other->words[i];
}

void cpuset_minus(struct cpuset *set, const struct cpuset *other) {
    for (int i = 0; i < CPUSET_WORDS; i++)
        set->words[i] &= ~other->words[i];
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

/* first-last:used/group takes the first `used` CPUs of every `group`. */
struct range {
    int64_t first, last, used, group;
};

static bool take_mark(const char **at, char mark) {
    const char *next = text_skip_space(*at);
    if (*next == mark)
        *at = text_skip_space(next + 1);
    return *next == mark;
}

static const char *take_range(const char **at, struct range *range) {
    range->first = range->last = text_take_number(at);
    range->used = range->group = 1;
    if (take_mark(at, '-')) {
        range->last = text_take_number(at);
        if (take_mark(at, ':')) {
            range->used = text_take_number(at);
            range->group = take_mark(at, '/') ? text_take_number(at) : -1;
        }
    }
    bool ends = !**at || **at == ',' || text_is_space(**at);
    if (range->first < 0 || range->last < 0 || range->used < 1 || range->group < range->used ||
        !ends)
        return "not a CPU list such as 2,4-7";
    if (range->first > range->last)
        return "a range runs backwards";
    return range->last >= CPU_LIMIT ? cpuset_past_limit : NULL;
}

const char *cpuset_parse(struct cpuset *set, struct cpulist *order, const char *list) {
    cpuset_clear(set);
    if (order)
        order->count = 0;
    int64_t named = 0;
    for (const char *at = list; *(at += strspn(at, ", \t\r\n"));) {
        struct range range;
        const char *fault = take_range(&at, &range);
        if (fault)
            return fault;
        if ((named += range.last - range.first + 1) > (int64_t)8 * CPU_LIMIT)
            return "too many repeated CPUs";
        for (int cpu = (int)range.first; cpu <= range.last; cpu++) {
            if ((cpu - range.first) % range.group >= range.used || cpuset_has(set, cpu))
                continue;
            cpuset_add(set, cpu);
            if (order)
                cpulist_add(order, cpu);
        }
    }
    return NULL;
}

bool cpuset_parse_mask(struct cpuset *set, const char *mask) {
    cpuset_clear(set);
    size_t cpu = 0;
    for (size_t i = strlen(mask); i-- > 0;) {
        if (mask[i] == ',') {
            cpu = (cpu + 31) / 32 * 32;
            continue;
        }
        int digit = text_hex_digit(mask[i]);
        if (digit < 0 || (digit && cpu >= CPU_LIMIT))
            return false;
        if (digit)
            set->words[cpu / CPUSET_WORD_BITS] |= (unsigned long)digit << (cpu % CPUSET_WORD_BITS);
        cpu += 4;
    }
    return cpu > 0;
}

static void add_run(struct text *text, bool first, int low, int high) {
    text_add(text, "%s%d", first ? "" : ",", low);
    if (high > low)
        text_add(text, "-%d", high);
}

void cpuset_format(struct text *text, const struct cpuset *set) {
    int first = cpuset_next(set, 0);
    for (int low = first, high; low >= 0; low = cpuset_next(set, high + 1)) {
        for (high = low; cpuset_has(set, high + 1);)
            high++;
        add_run(text, low == first, low, high);
    }
}

void cpulist_format(struct text *text, const struct cpulist *list) {
    for (int low = 0, high; low < list->count; low = high + 1) {
        for (high = low; high + 1 < list->count && list->cpus[high + 1] == list->cpus[high] + 1;)
            high++;
        add_run(text, low == 0, list->cpus[low], list->cpus[high]);
    }
}
