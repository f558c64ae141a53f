#include "shim/core/lifecycle.h"

#include "shim/base/kernel.h"
#include "shim/core/callers.h"
#include "shim/core/own_thread.h"
#include "shim/core/self.h"
#include "shim/core/sites.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { GATE_CLOSED, GATE_WAITING, GATE_OPEN };

static atomic_bool defaults_have_mask;
/* Where a thread that has no record counts its launches. */
static _Thread_local _Atomic uint64_t uncounted;

/* glibc answers with every bit set if the attributes hold no mask. */
static bool has_mask(const pthread_attr_t *attributes) {
    unsigned long words[CPUSET_WORDS];
    if (!attributes)
        return defaults_have_mask;
    return !pthread_attr_getaffinity_np(attributes, sizeof words, (cpu_set_t *)words) &&
           ~words[CPUSET_WORDS - 1];
}

void thread_defaults_changed(const pthread_attr_t *attributes) {
    defaults_have_mask = has_mask(attributes);
}

bool thread_create_begin(struct creation *creation, const struct call *call) {
    if (!state_enter())
        return false;
    struct record *child = self_record() && local.self ? table_reserve(&placer.table) : NULL;
    state_leave();
    if (!child)
        return false;
    *creation =
        (struct creation){call, preload_record_of(child), local.self->kernel.changes, clock_now()};
    creation->child->routine = call->start;
    creation->child->argument = call->argument;
    creation->child->is_labelled = local.labels_children;
    state.starts_begun++;
    return true;
}

/* False if the creator is held up for a second, as by a signal handler that waits for this thread.
 */
static bool wait_at_gate(struct preload_record *self) {
    static const struct timespec timeout = {.tv_sec = 1};
    uint32_t closed = GATE_CLOSED;
    atomic_compare_exchange_strong(&self->gate, &closed, GATE_WAITING);
    while (self->gate != GATE_OPEN)
        if (KERNEL(SYS_futex, &self->gate, FUTEX_WAIT_PRIVATE, GATE_WAITING, &timeout) ==
                -ETIMEDOUT &&
            !atomic_exchange(&self->claimed, true))
            return false;
    return true;
}

/* By the time of the wake the record may serve another thread, which checks and sleeps again. */
static void open_gate(struct record *record) {
    struct preload_record *child = preload_record_of(record);
    if (atomic_exchange(&child->gate, GATE_OPEN) == GATE_WAITING)
        KERNEL(SYS_futex, &child->gate, FUTEX_WAKE_PRIVATE, 1);
}

/* A sanitizer in front of us has not set this thread up yet, so nothing that it intercepts may be
 * called here. */
void *thread_trampoline(void *child) {
    struct preload_record *self = child;
    void *(*routine)(void *) = self->routine, *argument = self->argument;
    local.is_labelled = self->is_labelled;
    if (wait_at_gate(self) && self->record.reports_exit)
        self_bind(&self->record);
    return routine(argument);
}

static void add_child(const struct creation *creation, pthread_t handle,
                      const pthread_attr_t *attributes, struct site *site) {
    struct preload_record *child = creation->child;
    struct thread_start start = {.tid = kernel_tid_of(handle),
                                 .creator = local.self,
                                 .creator_changes = creation->creator_changes,
                                 .attributes_have_mask = has_mask(attributes)};
    child->handle = handle;
    child->reads_own_wait = local.self->thread.seen.called_runtime &&
                            site->history.origin == ORIGIN_POOL && settings.sweep_ms;
    placer_add_started(&placer, &child->record, site, start, creation->began);
    state.starts_done++;
}

void thread_create_done(const struct creation *creation, pthread_t handle,
                        const pthread_attr_t *attributes) {
    struct record *child = &creation->child->record;
    if (!state_step_in()) {
        open_gate(child);
        return;
    }
    if (atomic_exchange(&creation->child->claimed, true)) {
        state_step_out();
        thread_create_failed(creation); /* it runs without a record, and the sweep will find it */
        return;
    }
    struct stack_identity identity = stack_identify(creation->call);
    state_lock();
    add_child(creation, handle, attributes, sites_find(&identity));
    /* An allocator starts its threads with its own locks held, and starting ours would call it. */
    bool adjust = own_thread_needs_adjusting() && child->thread.seen.origin != ORIGIN_SERVICE;
    bool opened = placer_wake_elsewhere(&placer, child, open_gate);
    state_unlock();
    if (!opened)
        open_gate(child);
    state_step_out();
    if (adjust)
        own_thread_adjust();
}

void thread_create_failed(const struct creation *creation) {
    if (!state_enter())
        return;
    table_release(&placer.table, &creation->child->record);
    state.starts_done++;
    state_leave();
}

/* By its first launch the engine has chosen its GPU, which it may have done after it was loaded. */
static void learn_gpu(const char address[GPU_ADDRESS_SIZE]) {
    settings_read_gpu(&settings, environ ? environ : (char *[]){NULL});
    memcpy(settings.gpu.address, address, GPU_ADDRESS_SIZE);
    placer_note_gpu(&placer);
}

void thread_first_launch(const char address[GPU_ADDRESS_SIZE]) {
    launch_counter = &uncounted;
    if (!state_enter())
        return;
    if (address)
        learn_gpu(address);
    struct record *self = self_record();
    if (self) {
        launch_counter = &self->launches;
        self->launches++;
        placer_note_launch(&placer, self);
    }
    state_leave();
    own_thread_adjust();
}

static int64_t read_own_wait(void) {
    char buffer[96];
    int64_t run, wait;
    bool known = files_read(AT_FDCWD, "/proc/thread-self/schedstat", buffer, sizeof buffer) > 0 &&
                 procfs_schedstat(buffer, &run, &wait);
    return known ? wait : 0;
}

void thread_exit(void *record) {
    struct record *self = record;
    if (self != local.self)
        return;
    launch_counter = &uncounted;
    callers_remove();
    local.ended = true;
    local.self = NULL;
    if (!state_step_in())
        return;
    int64_t life = clock_now() - self->added_at, run = kernel_thread_time(0);
    /* The file costs as much as the thread's start, and one that ran throughout has not waited. */
    bool may_have_waited = preload_record_of(self)->reads_own_wait && life - run > 2 * NS_PER_MS;
    int64_t wait = may_have_waited ? read_own_wait() : 0;

    state_lock();
    placer_remove_ended(&placer, self, run, wait);
    bool adjust = own_thread_needs_adjusting();
    state_leave();
    if (adjust)
        own_thread_adjust();
}
