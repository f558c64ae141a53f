/* Reports each time that a watched thread left its CPU while still runnable: who came next, and how
 * long it took to get a CPU again. */
#include "shim/ctl/trace/stalls.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* Only the members that are read; libbpf finds their offsets in the running kernel. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};
struct pid_namespace {
    struct ns_common ns;
};
struct upid {
    int nr;
    struct pid_namespace *ns;
};
struct pid {
    unsigned int level;
    struct upid numbers[1];
};
struct task_struct {
    unsigned int __state;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    char comm[16];
};
struct task_struct___before_5_14 {
    long state;
};
#pragma clang attribute pop

enum { NESTING_LIMIT = 8 };

/* The kernel lends its memory-reading helpers only to programs that say this. */
char program_license[] SEC("license") = "GPL";

const volatile struct stall_filter filter = {0};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8192);
    __type(key, int);
    __type(value, struct stall);
} watched SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 22);
} stalls SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, int);
    __type(value, __u64);
} lost SEC(".maps");

static __always_inline int local_id(struct task_struct *task) {
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    unsigned int levels = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);
    for (unsigned int level = 0; level < NESTING_LIMIT && level <= levels; level++) {
        struct upid *number =
            (struct upid *)(numbers + (unsigned long)level * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(number, ns, ns.inum) == filter.pid_namespace)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline int is_runnable(struct task_struct *task) {
    if (bpf_core_field_exists(task->__state))
        return !BPF_CORE_READ(task, __state);
    struct task_struct___before_5_14 *old = (void *)task;
    return !BPF_CORE_READ(old, state);
}

/* The arguments are: whether this is a preemption, the task that leaves, the task that comes. */
SEC("tp_btf/sched_switch")
int on_switch(const __u64 *arguments) {
    struct task_struct *leaving = (void *)arguments[1], *coming = (void *)arguments[2];
    int leaving_id = local_id(leaving), coming_id = local_id(coming), zero = 0;

    struct stall *stall = bpf_map_lookup_elem(&watched, &leaving_id);
    if (stall && ((unsigned char)arguments[0] || is_runnable(leaving))) {
        stall->since = bpf_ktime_get_ns();
        stall->tid = coming_id;
        stall->pid = local_id(BPF_CORE_READ(coming, group_leader));
        BPF_CORE_READ_STR_INTO(&stall->name, coming, comm);
    }

    stall = bpf_map_lookup_elem(&watched, &coming_id);
    if (!stall || !stall->since)
        return 0;
    stall->length = bpf_ktime_get_ns() - stall->since;
    /* Waking the reader would itself be work on the watched CPU. */
    __u64 *count = bpf_ringbuf_output(&stalls, stall, sizeof *stall, BPF_RB_NO_WAKEUP)
                       ? bpf_map_lookup_elem(&lost, &zero)
                       : 0;
    if (count)
        __sync_fetch_and_add(count, 1);
    stall->since = 0;
    return 0;
}
