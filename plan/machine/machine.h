/* What a plan needs to know of a machine, and the readers that learn it from a source. */
#pragma once

#include "plan/machine/source.h"
#include "plan/settings/settings.h"

enum { GPU_LIMIT = 64 };

enum cpu_class { CLASS_PERFORMANCE, CLASS_EFFICIENCY, CLASS_LOWPOWER, CLASS_COUNT };

/* -1 stands for unknown throughout. */
struct cpu {
    int core;        /* the lowest CPU of its core */
    int sibling;     /* the next CPU of its core, in a ring */
    bool core_known; /* else `core` holds only what other CPUs say of this one */
    int package;     /* the lowest CPU of its package */
    int domain;      /* the same, once packages that share a NUMA node are joined */
    int node;
    int l3; /* the lowest CPU that shares its level 3 cache */
    enum cpu_class class;
    int64_t capacity, frequency;
    int64_t rank; /* within the class: higher is better */
};

enum gpu_vendor { VENDOR_NVIDIA, VENDOR_AMD, VENDOR_INTEL, VENDOR_COUNT };

struct gpu {
    char address[GPU_ADDRESS_SIZE];
    enum gpu_vendor vendor;
    bool integrated;
    int interrupt_cpu;
    struct cpuset near; /* empty if unknown */
};

struct machine {
    struct cpuset online, allowed, isolated;
    bool bound;            /* allowed fewer CPUs than its launcher */
    bool cores_guessed;    /* no CPU has topology files, so each counts as a core */
    bool has_little_cores; /* ARM's, which count as low-power */
    bool ranked;           /* rank_read has run */
    int bad_files;         /* files that were missing or made no sense, where that matters */
    int64_t quota;         /* the smallest cgroup quota in thousandths of a CPU; 0 if none */
    bool odd_quota;        /* a quota's file was unreadable or made no sense, and was passed over */
    const char *rank_source[CLASS_COUNT]; /* NULL where the cores are equal */
    int node_count;
    int gpu_count, visible_count;
    int visible[GPU_LIMIT]; /* indexes into gpus, in the order that the engine sees them */
    bool gpu_unused;        /* the running engine has opened none */
    bool gpu_misnamed;      /* a variable names no GPU that can be found */
    struct gpu gpus[GPU_LIMIT];
    struct cpuset scratch[2]; /* for the readers, which may run on a 16 KiB stack */
    struct cpu cpus[CPU_LIMIT];
};

/* Reads everything but the ranks into a zeroed `machine`. `mask`, if given, narrows the allowed
 * CPUs, in place of the source's own proc/self/status when that is the running system. 0 or -errno,
 * with the cause. */
int machine_read(struct machine *machine, struct source *source, const struct settings *settings,
                 const struct cpuset *mask, struct text *fault);
/* Ranks the allowed cores. Apart from machine_read because CPPC files can be slow. */
void rank_read(struct machine *machine, struct source *source);

/* Adds every CPU of the core of `cpu` to `set`. */
void machine_add_core(const struct machine *machine, struct cpuset *set, int cpu);
/* Removes the low-power CPUs from `set`, unless it has no others. */
void machine_drop_lowpower(const struct machine *machine, struct cpuset *set);
/* The cores that `cpus` lie on, each by its lowest CPU. */
void machine_cores_of(const struct machine *machine, const struct cpuset *cpus,
                      struct cpuset *cores);
int machine_core_count(const struct machine *machine);
bool machine_same_core(const struct machine *machine, int a, int b);
const char *machine_class_name(enum cpu_class class);
const char *machine_vendor_name(enum gpu_vendor vendor);

/* The steps of machine_read, in its order. */
void topology_read(struct machine *machine, struct source *source);
void classes_read(struct machine *machine, struct source *source);
void quota_read_into(struct machine *machine, struct source *source);
void gpu_interrupts_read(struct machine *machine, struct source *source);

struct quota_counters {
    int64_t throttlings; /* how often the quotas have been enforced */
    int64_t used;        /* the CPU time of the group with the smallest, in nanoseconds; or -1 */
};
/* The quota as it is now. */
int64_t quota_read(struct source *source, struct quota_counters *counters);
