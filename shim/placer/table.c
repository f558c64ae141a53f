#include "shim/placer/table.h"

#include "plan/base/clock.h"
#include "plan/base/mem.h"
#include "plan/threads/roles.h"
#include "shim/base/kernel.h"
#include "shim/base/log.h"
#include "shim/inherit.h"
#include "shim/preload/lifecycle.h"
#include "shim/preload/own_thread.h"
#include "shim/preload/state.h"

#include <stdatomic.h>
#include <string.h>

enum { CHUNK = 32, BUCKETS = 512 };

static struct table {
    struct thread *first, *last, *free;
    struct thread *unused, *chunk_end;
    struct thread *_Atomic departed;
    atomic_int hooked;
    int count, reserved;
    uint64_t last_id;
    struct thread *buckets[BUCKETS];
} table;

static pthread_key_t end_key;

/* Cancellation and pthread_exit skip whatever follows the start routine, but run a key's
 * destructor. */
bool threads_start(void) {
    /* glibc allocates for a key past its first 32, and we set ours with the lock held. */
    return !pthread_key_create(&end_key, life_end) && end_key < 32;
}

/* A forked child leaves its parent's records where they are, shared and untouched. */
void threads_forget(void) {
    table = (struct table){.last_id = table.last_id};
    pthread_setspecific(end_key, NULL);
}

struct facts *threads_facts(void) {
    return table.first ? &table.first->facts : NULL;
}

struct thread *threads_of(struct facts *facts) {
    return facts ? (struct thread *)((char *)facts - offsetof(struct thread, facts)) : NULL;
}

struct site *threads_site(const struct thread *thread) {
    return (struct site *)thread->facts.site;
}

int threads_count(void) {
    return table.count;
}

int threads_hooked_count(void) {
    return table.hooked;
}

static struct thread **link_to(pid_t tid) {
    struct thread **link = &table.buckets[(unsigned)tid % BUCKETS];
    while (*link && (*link)->tid != tid)
        link = &(*link)->same_bucket;
    return link;
}

struct thread *threads_find(pid_t tid) {
    return *link_to(tid);
}

/* Newest first: a creator mostly pins the thread that it has just made. */
struct thread *threads_find_handle(pthread_t handle) {
    struct thread *thread = table.last;
    while (thread && !(thread->hooked && pthread_equal(thread->handle, handle)))
        thread = thread->previous;
    return thread;
}

static bool grow(void) {
    table.unused = table.reserved < THREAD_LIMIT ? mem_alloc(CHUNK * sizeof *table.unused) : NULL;
    table.chunk_end = table.unused ? table.unused + CHUNK : NULL;
    table.reserved += table.unused ? CHUNK : 0;
    return table.unused;
}

/* The two CPU sets are most of a record, and need no zeroing. */
static struct thread *wipe(struct thread *thread) {
    memset(thread, 0, offsetof(struct thread, facts.own));
    cpuset_clear(&thread->facts.own);
    cpuset_clear(&thread->mask);
    return thread;
}

struct thread *threads_reserve(void) {
    struct thread *thread = table.free;
    if (thread) {
        table.free = thread->same_bucket;
        return wipe(thread);
    }
    if (table.unused != table.chunk_end || grow())
        return table.unused++;
    log_warn_once("no room to track another thread (%s); further threads are left alone",
                  table.reserved < THREAD_LIMIT ? "out of memory" : "the limit is 16384");
    return NULL;
}

void threads_release(struct thread *thread) {
    thread->same_bucket = table.free;
    table.free = thread;
}

static void match_rules(struct thread *thread) {
    const struct rules *rules = &settings.rules;
    thread->facts.rule = rules_first(rules, threads_site(thread)->matches |
                                                rules_match(rules, KEY_NAME, thread->name));
}

void threads_insert(struct thread *thread, pid_t tid, struct site *site, struct thread *creator) {
    struct thread *old = threads_find(tid);
    if (old)
        threads_remove(old);
    thread->tid = tid;
    thread->born = thread->sampled = clock_now();
    thread->facts.id = ++table.last_id;
    thread->facts.main = tid == state.pid;
    facts_begin(&thread->facts, &site->facts, creator ? &creator->facts : NULL);
    match_rules(thread);

    thread->same_bucket = NULL;
    *link_to(tid) = thread;
    thread->previous = table.last;
    if (table.last)
        table.last->facts.next = &thread->facts;
    else
        table.first = thread;
    table.last = thread;
    table.count++;
}

void threads_remove(struct thread *thread) {
    struct thread *next = threads_of(thread->facts.next);
    if (thread->previous)
        thread->previous->facts.next = thread->facts.next;
    else
        table.first = next;
    *(next ? &next->previous : &table.last) = thread->previous;
    *link_to(thread->tid) = thread->same_bucket;
    table.count--;
    table.hooked -= thread->hooked;
    state.main_ended |= thread->facts.main;
    facts_end(&thread->facts);
    if (thread->cradle)
        threads_release(thread->cradle);
    threads_release(thread);
}

bool threads_depart(struct thread *thread) {
    int hooked = table.hooked;
    do {
        if (hooked < 2)
            return false;
    } while (!atomic_compare_exchange_weak(&table.hooked, &hooked, hooked - 1));
    struct thread *next = table.departed;
    do
        thread->next_departed = next;
    while (!atomic_compare_exchange_weak(&table.departed, &next, thread));
    return true;
}

struct thread *threads_take_departed(void) {
    return table.departed ? atomic_exchange(&table.departed, NULL) : NULL;
}

void threads_mark_hooked(struct thread *thread, pthread_t handle) {
    thread->handle = handle;
    thread->hooked = true;
    thread->probation = false;
    table.hooked++;
}

void threads_bind(struct thread *thread) {
    local.self = thread;
    pthread_setspecific(end_key, thread);
}

struct thread *threads_adopt(pid_t tid) {
    /* Another library's start routine may call a hook on our own thread, too. */
    int64_t run = sweeper_is(tid) ? -1 : kernel_thread_time(tid);
    struct thread *thread =
        run < 0 || (tid == state.pid && state.main_ended) ? NULL : threads_reserve();
    if (!thread)
        return NULL;
    threads_insert(thread, tid, tid == state.pid ? sites_of_main() : sites_unknown(), NULL);
    thread->run = run;
    thread->wait = -1;
    inherit_unseen(thread);
    return thread;
}

static bool is_callers(const struct thread *thread) {
    return thread && thread->facts.id && thread->hooked &&
           pthread_equal(thread->handle, pthread_self());
}

struct thread *threads_self(void) {
    if (local.ended || is_callers(local.self))
        return local.self;
    pid_t tid = kernel_tid();
    struct thread *thread = threads_find(tid);
    /* Another library's start routine may call a hook before ours has bound the record. */
    if (is_callers(thread))
        return thread;
    /* One that says otherwise, or has run for longer, is of an earlier thread with this tid. */
    if (!thread || thread->hooked || thread->run > kernel_thread_time(tid))
        thread = threads_adopt(tid);
    if (thread) {
        threads_mark_hooked(thread, pthread_self());
        threads_bind(thread);
    }
    return thread;
}

void threads_rename(struct thread *thread, const char *name) {
    struct text copy = TEXT(thread->name);
    text_add(&copy, "%s", name);
    match_rules(thread);
    /* Names are inherited, so they speak only where no start routine does. */
    if (thread->facts.site->anonymous)
        thread->facts.origin = roles_thread_name(name);
}

pid_t threads_tid_of(pthread_t handle) {
    clockid_t clock = 0;
    pthread_getcpuclockid(handle, &clock);
    return kernel_clock_tid(clock);
}
