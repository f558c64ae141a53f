/* The smallest CPU quota of the process's cgroup and its ancestors, under cgroup v1 and v2. A
 * weight limits nothing on a quiet machine, and a burst does not last, so neither is read. */
#include "plan/machine/machine.h"

#include <string.h>

struct findings {
    int64_t smallest;
    struct quota_counters *counters;
    bool odd;
};

/* Returns whether it is the smallest so far. */
static bool note_quota(struct findings *found, int64_t quota, int64_t period) {
    if (quota <= 0 || period <= 0 || quota > INT64_MAX / 1000) {
        found->odd = true;
        return false;
    }
    int64_t share = quota * 1000 / period;
    share = share ? share : 1;
    bool is_smallest = !found->smallest || share <= found->smallest;
    if (is_smallest)
        found->smallest = share;
    return is_smallest;
}

static int64_t find_counter(const char *stat, const char *key) {
    const char *at = stat ? strstr(stat, key) : NULL;
    at = at ? at + strlen(key) : "";
    return text_take_number(&at);
}

/* Under cgroup v1, the CPU time is there only if the controller cpuacct shares the mount. */
static void note_counters(struct findings *found, struct source *source, const char *mount,
                          const char *group, bool is_smallest) {
    if (!found->counters)
        return;
    const char *stat = source_read(source, "sys/fs/cgroup%s%s/cpu.stat", mount, group);
    int64_t throttlings = find_counter(stat, "nr_throttled ");
    int64_t microseconds = find_counter(stat, "usage_usec ");
    found->counters->throttlings += throttlings > 0 ? throttlings % INT32_MAX : 0;
    if (is_smallest)
        found->counters->used =
            microseconds >= 0 && microseconds < INT64_MAX / 1000
                ? microseconds * 1000
                : source_number(source, "sys/fs/cgroup%s%s/cpuacct.usage", mount, group);
}

static void read_v2(struct findings *found, struct source *source, const char *group) {
    static const char *const mounts[] = {"", "/unified"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        const char *at = source_read(source, "sys/fs/cgroup%s%s/cpu.max", mounts[i], group);
        found->odd |= source->unreadable;
        if (!at || text_starts(at, "max"))
            continue;
        int64_t quota = text_take_number(&at);
        bool is_smallest = note_quota(found, quota, text_number(text_skip_space(at)));
        note_counters(found, source, mounts[i], group, is_smallest);
    }
}

static void read_v1(struct findings *found, struct source *source, const char *group) {
    static const char *const mounts[] = {"/cpu", "/cpu,cpuacct", "/cpuacct,cpu"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        const char *mount = mounts[i];
        const char *at = source_read(source, "sys/fs/cgroup%s%s/cpu.cfs_quota_us", mount, group);
        found->odd |= source->unreadable;
        if (!at || !strcmp(at, "-1"))
            continue;
        int64_t quota = text_number(at);
        int64_t period = source_number(source, "sys/fs/cgroup%s%s/cpu.cfs_period_us", mount, group);
        note_counters(found, source, mount, group, note_quota(found, quota, period));
    }
}

static bool controls_cpu(char *controllers) {
    for (const char *name; (name = text_split(&controllers, ','));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* Lines of proc/self/cgroup are ID:CONTROLLERS:PATH, and v2's has no controllers. False for a
 * group outside our cgroup namespace, which is written with "..": no quota that we see is its own.
 */
static bool find_group(struct source *source, bool v2, struct text *group) {
    char *lines = source_process_file(source, "cgroup");
    for (char *line; (line = text_split(&lines, '\n'));) {
        text_split(&line, ':');
        char *controllers = text_split(&line, ':');
        if (line && *line == '/' && (v2 ? !*controllers : controls_cpu(controllers))) {
            if (line[1])
                text_add(group, "%s", text_trim(line));
            return !strstr(line, "/..");
        }
    }
    return true;
}

/* A container may see its own group at the mount point while proc/self/cgroup gives the host's path
 * for it. Walking up to the mount point finds the quota either way. */
static struct findings find_quota(struct source *source, struct quota_counters *counters) {
    struct findings found = {.counters = counters};
    for (int v2 = 0; v2 <= 1; v2++) {
        char group[PATH_LIMIT];
        struct text text = TEXT(group);
        if (!find_group(source, v2, &text))
            continue;
        for (char *end = group + text.length; end; end = strrchr(group, '/')) {
            *end = '\0';
            (v2 ? read_v2 : read_v1)(&found, source, group);
        }
    }
    return found;
}

void quota_read_into(struct machine *machine, struct source *source) {
    struct findings found = find_quota(source, NULL);
    machine->quota = found.smallest;
    machine->odd_quota = found.odd;
}

int64_t quota_read(struct source *source, struct quota_counters *counters) {
    *counters = (struct quota_counters){.used = -1};
    return find_quota(source, counters).smallest;
}
