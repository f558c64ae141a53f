#include "shim/core/self.h"

#include "shim/base/kernel.h"

#include <fcntl.h>
#include <unistd.h>

static pthread_key_t exit_key;

/* Cancellation and pthread_exit skip whatever follows the start routine, but run a key's
 * destructor. */
bool self_init(void (*on_exit)(void *)) {
    /* glibc allocates for a key past its first 32, and we set ours with the lock held. */
    return !pthread_key_create(&exit_key, on_exit) && exit_key < 32;
}

void self_bind(struct record *record) {
    local.self = record;
    pthread_setspecific(exit_key, record);
}

static bool has_handle(struct record *record, pthread_t handle) {
    return record && record->thread.id && record->reports_exit &&
           pthread_equal(preload_record_of(record)->handle, handle);
}

/* Newest first: a creator mostly pins the thread that it has just started. */
struct record *self_find_handle(pthread_t handle) {
    struct record *record = placer.table.awake.last;
    while (record && !has_handle(record, handle))
        record = record->previous;
    for (struct record *it = placer.table.dormant.last; it && !record; it = it->previous)
        record = has_handle(it, handle) ? it : NULL;
    return record;
}

/* A policy from before the program started, as numactl sets it. */
static uint64_t read_memory_nodes(void) {
    static int has_nodes = -1;
    unsigned long nodes[1024 / 64] = {0};
    int mode = 0;
    if (has_nodes < 0)
        has_nodes = !KERNEL(SYS_faccessat, AT_FDCWD, "/" NODE_DIR "/node1", F_OK);
    if (!has_nodes || KERNEL(SYS_get_mempolicy, &mode, nodes, 1024))
        return 0;
    return self_policy_nodes(mode, nodes);
}

uint64_t self_policy_nodes(int mode, const unsigned long *nodes) {
    enum { PREFERRED = 1, BIND = 2, PREFERRED_MANY = 5, MODE_BITS = 0xff };
    mode &= MODE_BITS;
    return nodes && (mode == PREFERRED || mode == BIND || mode == PREFERRED_MANY) ? *nodes : 0;
}

static struct record *find_or_add_self(void) {
    if (local.ended || has_handle(local.self, pthread_self()))
        return local.self;
    pid_t tid = kernel_tid();
    struct record *record = table_find(&placer.table, tid);
    /* Another library's start routine may call a hook before ours has bound the record. */
    if (has_handle(record, pthread_self()))
        return record;
    /* A record with another handle, or with more CPU time, is of an earlier thread with this tid.
     */
    if (!record || record->reports_exit || record->last.run > kernel_thread_time(tid))
        record = placer_add_found(&placer, tid);
    if (record) {
        preload_record_of(record)->handle = pthread_self();
        table_expect_exit_report(&placer.table, record);
        placer_note_memory_nodes(record, read_memory_nodes());
        self_bind(record);
    }
    return record;
}

struct record *self_record(void) {
    struct record *record = find_or_add_self();
    if (record)
        table_wake(&placer.table, record);
    return record;
}
