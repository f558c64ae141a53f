#include "shim/ctl/process/snapshot.h"

#include "plan/threads/libraries.h"
#include "shim/ctl/common/cli.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct scan {
    struct snapshot *snapshot;
    uint64_t last_inode; /* a file has several mappings in a row */
};

static bool note_mapping(const struct mapping *mapping, void *context) {
    struct scan *scan = context;
    struct snapshot *snapshot = scan->snapshot;
    if (!mapping->inode || mapping->inode == scan->last_inode)
        return false;
    scan->last_inode = mapping->inode;
    const char *file = text_basename(mapping->path);
    enum runtime_id id = runtime_of_file(file);
    if (id && (!snapshot->runtime || id < snapshot->runtime))
        snapshot->runtime = id;
    snapshot->loaded[id] = true;
    snapshot->needs_worker |= runtime_needs_worker(id, file);
    const char *needed = runtime_table[id].width_needs;
    snapshot->has_width[id] |=
        runtime_table[id].levers.width && (!needed || text_glob(needed, file));
    snapshot->is_engine |= runtime_table[id].is_engine || libraries_is_gpu(file);
    snapshot->has_library |= text_starts(file, "libplace.so");
    return false;
}

/* Docker, containerd, CRI-O and Podman put a container's 64 digits into its cgroup's name. The
 * kubelet names the group above it "pod" and the UID, with underscores under systemd. Of groups
 * that are nested, the innermost counts. */
static void find_container(struct snapshot *snapshot, const char *group) {
    for (const char *at = group; *at; at++) {
        if (strspn(at, "0123456789abcdef") == 64)
            memcpy(snapshot->container, at, sizeof snapshot->container - 1);
        size_t uid =
            at - group > 3 && text_starts(at - 3, "pod") ? strspn(at, "0123456789abcdef_-") : 0;
        if (uid == 36 || uid == 32) /* the shorter is a static pod's */
            snprintf(snapshot->pod, uid + 1, "%s", at);
    }
    for (char *at = snapshot->pod; (at = strchr(at, '_'));)
        *at = '-';
}

/* Under cgroup v1 it is in several groups, and the longest path says the most. */
static void read_cgroup(struct snapshot *snapshot) {
    static char groups[16 << 10];
    char *path = cli_format("/proc/%d/cgroup", snapshot->pid);
    char *rest = files_read(AT_FDCWD, path, groups, sizeof groups) > 0 ? groups : NULL;
    const char *group = "";
    uint64_t all = text_hash(TEXT_HASH_START, groups, rest ? strlen(rest) : 0);
    for (const char *line; (line = text_split(&rest, '\n')) && (line = strchr(line, '/'));)
        group = strlen(line) > strlen(group) ? line : group;
    find_container(snapshot, group);
    char *service = cli_format("%lld %d %s", (long long)snapshot->stat.parent, snapshot->runtime,
                               snapshot->stat.name);
    snapshot->service = text_hash(all, service, strlen(service));
    free(service);
    free(path);
}

static bool has_threads(pid_t pid) {
    size_t count;
    char *folder = cli_format("/proc/%d/task", pid);
    free(tasks_list(folder, &count));
    free(folder);
    return count > 1;
}

static bool take(struct snapshot *snapshot, const struct process_entry *process, pid_t chosen) {
    *snapshot = (struct snapshot){.pid = process->pid, .stat = process->stat};
    struct scan scan = {snapshot, 0};
    processes_find_mapping(snapshot->pid, note_mapping, &scan);
    snapshot->is_hidden = !scan.last_inode;
    if ((snapshot->has_library || snapshot->is_hidden) && snapshot->stat.state != 'T')
        snapshot->has_library |= engine_ask(&snapshot->library, snapshot->pid, "state");
    snapshot->is_engine |=
        snapshot->library.is_engine || runtime_of_program(snapshot->stat.name) != RUNTIME_NONE;
    /* Much links OpenMP or a BLAS and never computes with it. But that is reason enough for
     * the kin of a process that the user has named. */
    if (snapshot->runtime && !snapshot->is_engine)
        snapshot->is_engine = chosen || snapshot->has_library || has_threads(snapshot->pid);
    if (snapshot->pid != chosen && !snapshot->is_engine && !snapshot->has_library)
        return false;
    read_cgroup(snapshot);
    return true;
}

struct snapshots snapshots_take(pid_t pid) {
    struct snapshots taken = {0};
    struct processes all = processes_list();
    const struct process_entry *chosen = processes_find(&all, pid);
    for (size_t i = 0; i < all.count; i++) {
        const struct process_entry *it = &all.entries[i];
        bool is_kin = chosen && (it->stat.parent == pid || it->stat.parent == chosen->stat.parent);
        struct snapshot snapshot;
        if ((pid && !is_kin) || !take(&snapshot, it, pid))
            continue;
        taken.list = cli_grow(taken.list, taken.count, sizeof *taken.list);
        taken.list[taken.count++] = snapshot;
    }
    /* Last, since an engine may be slow to answer, and these should be of one moment. */
    for (size_t i = 0; i < taken.count; i++)
        taken.list[i].quota = quota_of(taken.list[i].pid);
    free(all.entries);
    return taken;
}

enum runtime_id snapshot_busiest(const struct snapshot *snapshot) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (snapshot->library.pool.threads
                ? !strcmp(snapshot->library.pool.runtime, runtime_table[id].name)
                : snapshot_team(snapshot, id) == snapshot->library.teams)
            return id;
    return snapshot->runtime;
}

char *snapshot_place(const struct snapshot *snapshot) {
    const char *container = snapshot->container, *pod = snapshot->pod;
    return cli_format("%s%s%s%s%s", *container ? "container " : "", container,
                      *container && *pod ? " in " : "", *pod ? "pod " : "", pod);
}
