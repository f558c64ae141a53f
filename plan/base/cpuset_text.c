/* Linux's two ways to write a set of CPUs: the LIST and the hex mask. */
#include "plan/base/cpuset.h"

#include <string.h>

const char cpuset_past_limit[] = "CPU numbers end at 8191";

/* first-last:used/group takes the first `used` CPUs of every `group`. taskset's first-last:N
 * takes one of every N. */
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
            int64_t number = text_take_number(at);
            bool stride = !take_mark(at, '/');
            range->used = stride ? 1 : number;
            range->group = stride ? number : text_take_number(at);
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
        for (int place = 0; place < 4; place++, cpu++)
            if (digit >> place & 1)
                cpuset_add(set, (int)cpu);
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
