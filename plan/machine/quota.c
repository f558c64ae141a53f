/* The smallest CPU quota of the process's cgroup and its ancestors, under cgroup v1 and v2. A
 * weight limits nothing on a quiet machine, and a burst does not last, so neither is read. */
#include "plan/machine/machine.h"

#include <string.h>

struct findings {
    int64_t smallest;
    int64_t *throttlings;
    bool odd;
};

static void note_quota(struct findings *found, int64_t quota, int64_t period) {
    if (quota <= 0 || period <= 0 || quota > INT64_MAX / 1000) {
        found->odd = true;
        return;
    }
    int64_t share = quota * 1000 / period;
    share = share ? share : 1;
    if (!found->smallest || share < found->smallest)
        found->smallest = share;
}

static void note_throttlings(struct findings *found, struct source *source, const char *mount,
                             const char *group) {
    static const char key[] = "nr_throttled ";
    const char *stat =
        found->throttlings ? source_read(source, "sys/fs/cgroup%s%s/cpu.stat", mount, group) : NULL;
    const char *at = stat ? strstr(stat, key) : NULL;
    if (at) {
        at += strlen(key);
        *found->throttlings += text_take_number(&at) % INT32_MAX;
    }
}

static void read_v2(struct findings *found, struct source *source, const char *group) {
    static const char *const mounts[] = {"", "/unified"};
    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        const char *at = source_read(source, "sys/fs/cgroup%s%s/cpu.max", mounts[i], group);
        found->odd |= source->unreadable;
        if (!at || text_starts(at, "max"))
            continue;
        int64_t quota = text_take_number(&at);
        note_quota(found, quota, text_number(text_skip_space(at)));
        note_throttlings(found, source, mounts[i], group);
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
        note_quota(found, quota,
                   source_number(source, "sys/fs/cgroup%s%s/cpu.cfs_period_us", mount, group));
        note_throttlings(found, source, mount, group);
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
static struct findings find_quota(struct source *source, int64_t *throttlings) {
    struct findings found = {.throttlings = throttlings};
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

int64_t quota_read(struct source *source, int64_t *throttlings) {
    return find_quota(source, throttlings).smallest;
}
