/* Reads the online and allowed CPUs, and runs the other readers in order. */
#include "plan/machine/machine.h"

#include "plan/base/procfs.h"
#include "plan/machine/gpus.h"

#include <errno.h>
#include <unistd.h>

static const char past_limit[] = "it has a CPU past the limit of 8191";

static const char *read_online(struct machine *machine, struct source *source,
                               const struct cpuset *mask) {
    struct cpuset *online = &machine->online, *folders = &machine->scratch[0];
    if (!source_numbered(source, folders, CPU_DIR, "cpu"))
        return past_limit;
    if (source_cpus(source, online, CPU_DIR "/online"))
        return NULL;
    const char *list = source_read(source, CPU_DIR "/online");
    if (list && cpuset_parse(&machine->scratch[1], NULL, list) == cpuset_past_limit)
        return past_limit;
    cpuset_each (cpu, folders)
        if (source_number(source, CPU_DIR "/cpu%d/online", cpu) != 0)
            cpuset_add(online, cpu);
    /* A container may have nothing in /sys. */
    if (cpuset_empty(online) && source->live && mask)
        cpuset_copy(online, mask);
    return cpuset_empty(online) ? "no machine here: " CPU_DIR " lists no online CPU" : NULL;
}

static bool read_status_mask(struct source *source, struct cpuset *mask, const char *process) {
    char *status = source_read(source, "proc/%s/status", process);
    const char *list = status ? procfs_field(status, "Cpus_allowed_list") : NULL;
    return list && !cpuset_parse(mask, NULL, list) && !cpuset_empty(mask);
}

/* The nearest of a few ancestors that is a known launcher, or else the parent. A script may stand
 * in between, which has the rank's own mask. */
static int64_t find_launcher(struct source *source) {
    int64_t pid = getppid();
    for (int generation = 0; generation < 4 && pid > 1; generation++) {
        const char *name = source_read(source, "proc/%lld/comm", (long long)pid);
        if (name && launcher_is_daemon(name))
            return pid;
        char *status = source_read(source, "proc/%lld/status", (long long)pid);
        const char *parent = status ? procfs_field(status, "PPid") : NULL;
        pid = parent ? text_number(parent) : -1;
    }
    return getppid();
}

/* A launcher that binds its ranks leaves each with fewer CPUs than it has itself. */
static bool is_bound(struct machine *machine, struct source *source) {
    struct cpuset *launcher = &machine->scratch[0];
    char parent[16];
    struct text text = TEXT(parent);
    text_add(&text, "%lld", source->live ? (long long)find_launcher(source) : 0);
    if (!source->live)
        *launcher = machine->online;
    else if (!read_status_mask(source, launcher, parent))
        return false;
    cpuset_and(launcher, &machine->online);
    return cpuset_within(&machine->allowed, launcher) && !cpuset_equal(&machine->allowed, launcher);
}

static const char *read_allowed(struct machine *machine, struct source *source,
                                const struct cpuset *mask) {
    struct cpuset *listed = &machine->scratch[0];
    machine->allowed = machine->online;
    if (!(mask && source->live) && read_status_mask(source, listed, "self"))
        machine->bad_files += !cpuset_narrow(&machine->allowed, listed);
    if (mask && !cpuset_narrow(&machine->allowed, mask))
        return "this process may use none of its online CPUs";
    return NULL;
}

int machine_read(struct machine *machine, struct source *source, const struct settings *settings,
                 const struct cpuset *mask, struct text *fault) {
    const char *wrong = read_online(machine, source, mask);
    if (wrong || (wrong = read_allowed(machine, source, mask))) {
        text_add(fault, "%s", source->shortage ? files_error(source->shortage) : wrong);
        return -ENODEV;
    }
    machine->bound =
        settings->replica_mode == MODE_AUTO && settings->replica.count && is_bound(machine, source);
    source_cpus(source, &machine->isolated, CPU_DIR "/isolated");
    topology_read(machine, source);
    classes_read(machine, source);
    quota_read_into(machine, source);
    if (!source->no_gpus)
        gpus_read(machine, source);
    if (machine->gpu_count) {
        gpus_find_visible(machine, source, settings);
        gpus_find_used(machine, source, settings);
    }
    gpu_interrupts_read(machine, source);
    return 0;
}
