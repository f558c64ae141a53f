#include "plan/settings/cpu_lists.h"

#include <string.h>

enum { MASK_GROUP = 8 };

/* The kernel writes groups of eight digits, of which only the first may be shorter. No CPU's number
 * has that many. */
static bool is_kernel_mask(const char *value) {
    const char *last = strrchr(value, ',');
    return strlen(last ? last + 1 : value) == MASK_GROUP &&
           !value[strspn(value, "0123456789abcdefABCDEF,")];
}

static void list_in_order(struct cpulist *order, const struct cpuset *set) {
    order->count = 0;
    cpuset_each (cpu, set)
        cpulist_add(order, cpu);
}

static const char *parse_one(struct cpuset *set, struct cpulist *order, const char *value) {
    bool prefixed = text_starts(value, "0x") || text_starts(value, "0X");
    if (prefixed || is_kernel_mask(value)) {
        if (!cpuset_parse_mask(set, value + (prefixed ? 2 : 0)))
            return "not a hexadecimal mask of CPUs 0 to 8191";
        list_in_order(order, set);
        return NULL;
    }
    const char *wrong = cpuset_parse(set, order, value + (*value == '!'));
    if (wrong || *value != '!' || !order->count)
        return wrong;
    cpuset_fill(set);
    for (int i = 0; i < order->count; i++)
        cpuset_remove(set, order->cpus[i]);
    list_in_order(order, set);
    return NULL;
}

/* Every part is read, so that the launcher, which takes the first, already reports a wrong one. */
const char *cpu_lists_parse(struct cpuset *set, struct cpulist *order, char *value,
                            struct replica replica) {
    const char *own = NULL;
    int count = 0;
    for (char *part; (part = text_split(&value, '|')); count++) {
        const char *wrong = parse_one(set, order, text_trim(part));
        if (wrong || !order->count)
            return wrong ? wrong : "it names no CPU";
        own = count == replica.index || (!count && !value) ? text_trim(part) : own;
    }
    return own ? parse_one(set, order, own) : "it has fewer lists than there are replicas";
}
