#include "shim/placer/allowed_cpus.h"

#include "shim/base/log.h"
#include "shim/placer/affinity.h"

/* The kernel changes a cpuset before it gets round to its threads, which a sweep may
 * fall between. */
enum { SETTLING_SWEEPS = 2 };

static struct {
    unsigned version;
    bool doubt, probed, shrunk;
    int settling;
    pid_t sweeper;
    struct cpuset limit;   /* the first mask, or taskset's */
    struct cpuset allowed; /* what the cpuset and hotplug leave of the limit */
    struct cpuset sweeper_wanted, sweeper_mask, seen, before;
} bounds;

bool bounds_start(void) {
    bounds.doubt = bounds.probed = bounds.shrunk = false;
    bounds.sweeper = 0;
    bounds.version++;
    bool known = apply_read(0, &bounds.limit);
    bounds.allowed = bounds.limit;
    return known;
}

const struct cpuset *bounds_allowed(void) {
    return &bounds.allowed;
}

unsigned bounds_version(void) {
    return bounds.version;
}

void bounds_doubt(void) {
    bounds.doubt = true;
}

static void set_allowed(const struct cpuset *allowed) {
    bounds.before = bounds.allowed;
    bounds.allowed = *allowed;
    bounds.version++;
    log_info("the process may now use %d CPUs", cpuset_count(allowed));
}

/* What we give back to a thread that we moved must lie inside the new bounds too. */
static void confine_own(struct thread *thread) {
    struct cpuset *own = &thread->facts.own;
    if ((!thread->facts.chosen && cpuset_equal(own, &bounds.before)) ||
        !cpuset_narrow(own, &bounds.allowed))
        *own = bounds.allowed;
    apply_own_changed(thread, thread->facts.chosen && !cpuset_equal(own, &bounds.allowed));
}

static void follow_taskset(const struct cpuset *mask) {
    if (cpuset_equal(mask, &bounds.allowed))
        return;
    bounds.limit = *mask;
    set_allowed(mask);
    /* `taskset -a` leaves no trace on a thread that we had already given this very mask. */
    threads_each (thread)
        if (thread->moved && cpuset_equal(&thread->mask, mask))
            confine_own(thread);
}

/* `taskset -p` sets the main thread alone, and means the process; on any other it means that
 * thread. */
static void accept_outside_mask(struct thread *thread) {
    if (!apply_read(thread->tid, &bounds.seen))
        return;
    if (thread->facts.main)
        follow_taskset(&bounds.seen);
    thread->facts.own = thread->mask = bounds.seen;
    apply_own_changed(thread, !cpuset_within(&bounds.allowed, &bounds.seen));
}

static void accept_kernel_mask(struct thread *thread) {
    if (!apply_read(thread->tid, &bounds.seen))
        return;
    thread->mask = bounds.seen;
    if (!thread->ever_moved)
        thread->facts.own = bounds.seen;
    confine_own(thread);
}

void bounds_disturbed(struct thread *thread) {
    if (bounds.sweeper)
        bounds.doubt = true;
    else
        accept_outside_mask(thread);
}

void bounds_set_sweeper(pid_t tid) {
    bounds.sweeper = tid;
    bounds.doubt = true;
    bounds.sweeper_wanted = bounds.allowed;
    if (tid)
        apply_to_sweeper(tid, &bounds.allowed, &bounds.sweeper_mask);
}

void bounds_place_sweeper(const struct cpuset *cpus) {
    if (!bounds.sweeper || cpuset_equal(cpus, &bounds.sweeper_wanted))
        return;
    bounds.sweeper_wanted = *cpus;
    apply_to_sweeper(bounds.sweeper, cpus, &bounds.sweeper_mask);
}

/* The kernel clips any mask to the cpuset and the online CPUs, so our own thread serves as a probe
 * for both, under either version of cgroups. True if the allowed CPUs changed. */
static bool probe(void) {
    if (!bounds.probed) {
        /* A process that began with all that its cpuset had is limited by nothing else. */
        cpuset_fill(&bounds.before);
        apply_to_sweeper(bounds.sweeper, &bounds.before, &bounds.seen);
        if (cpuset_equal(&bounds.seen, &bounds.limit))
            cpuset_fill(&bounds.limit);
        bounds.probed = true;
    }
    apply_to_sweeper(bounds.sweeper, &bounds.limit, &bounds.seen);
    bool changed = !cpuset_empty(&bounds.seen) && !cpuset_equal(&bounds.seen, &bounds.allowed);
    if (changed) {
        bounds.shrunk |= !cpuset_within(&bounds.allowed, &bounds.seen);
        set_allowed(&bounds.seen);
    }
    apply_to_sweeper(bounds.sweeper, &bounds.sweeper_wanted, &bounds.sweeper_mask);
    return changed;
}

static bool is_disturbed(const struct thread *thread) {
    return !thread->hands_off && !apply_verify(thread);
}

void bounds_sweep(bool thorough) {
    static struct cpuset sweeper_now;
    bool sweeper_moved =
        apply_read(0, &sweeper_now) && !cpuset_equal(&sweeper_now, &bounds.sweeper_mask);
    /* CPUs that come back change no mask that we have set, so only the probe finds them. */
    bool look = bounds.doubt || sweeper_moved || (thorough && bounds.shrunk);
    threads_each (thread)
        look = look || ((thorough || thread->facts.main || thread->facts.sample.run) &&
                        is_disturbed(thread));
    bounds.doubt = false;
    bounds.settling -= bounds.settling > 0;
    if (!look)
        return;

    bool changed = probe();
    if (changed)
        bounds.settling = SETTLING_SWEEPS + 1;
    else if (sweeper_moved && !bounds.settling)
        follow_taskset(&sweeper_now); /* only `taskset -a` reaches our thread */
    threads_each (thread)
        if ((changed && !thread->hands_off) || is_disturbed(thread))
            (bounds.settling ? accept_kernel_mask : accept_outside_mask)(thread);
}
