#include "shim/placer/sweep.h"

#include "plan/base/clock.h"
#include "plan/base/files.h"
#include "plan/base/mem.h"
#include "shim/base/kernel.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/placer/placer.h"
#include "shim/preload/sizing.h"
#include "shim/preload/state.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* An idle thread costs one clock_gettime a sweep. What costs more is done at every tenth. */
enum { THOROUGH_EVERY = 10 };
#define PIN_LASTS_AFTER (50 * NS_PER_MS)
#define NAMED_WITHIN (2000 * NS_PER_MS)

/* A thread's readings, taken without the lock so that no hook waits for /proc. */
struct reading {
    struct thread *thread;
    uint64_t id;
    pid_t tid;
    bool hooked, wants_stat, has_stat, owes_wait, has_wait, seldom;
    int64_t run, wait, at;
    struct task_stat stat;
};

static struct {
    int tasks;
    unsigned count;
    struct reading *readings;
} sweep;

static bool read_task(pid_t tid, const char *file, char *buffer, size_t size) {
    char path[32];
    struct text text = TEXT(path);
    text_add(&text, "%d/%s", tid, file);
    return files_read(sweep.tasks, path, buffer, size) > 0;
}

static int64_t read_wait(pid_t tid) {
    char buffer[96];
    int64_t run, wait;
    return read_task(tid, "schedstat", buffer, sizeof buffer) &&
                   procfs_schedstat(buffer, &run, &wait)
               ? wait
               : -1;
}

static bool read_stat(pid_t tid, struct task_stat *stat) {
    char buffer[1200];
    return read_task(tid, "stat", buffer, sizeof buffer) && procfs_stat(buffer, stat);
}

const char *sweep_open(void) {
    sweep.readings = mem_alloc(THREAD_LIMIT * sizeof *sweep.readings);
    sweep.tasks = files_open(AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY);
    if (!sweep.readings)
        return files_error(ENOMEM);
    if (sweep.tasks < 0)
        return errno == ENOENT ? "/proc is not mounted" : files_error(errno);
    /* Without waiting times we could not tell that a thread suffers where we put it. */
    return read_wait(kernel_tid()) < 0 ? "/proc has no schedstat, or is another pid namespace's"
                                       : NULL;
}

void sweep_close(void) {
    mem_free(sweep.readings, THREAD_LIMIT * sizeof *sweep.readings);
    if (sweep.tasks >= 0)
        files_close(sweep.tasks);
}

/* The folder has a link for each thread, so it need be listed only when the count is off. */
static long count_tasks(void) {
    struct stat status;
    return files_stat(sweep.tasks, &status) ? -1 : (long)status.st_nlink - 2;
}

bool sweep_is_orphan(void) {
    struct task_stat main;
    return sweep.count % THOROUGH_EVERY == 0 && count_tasks() == 2 && read_stat(state.pid, &main) &&
           main.state == 'Z';
}

static void adopt(const char *name, void *at_once) {
    pid_t tid = (pid_t)text_number(name);
    state_lock();
    struct thread *thread = threads_find(tid);
    if (!thread && (thread = threads_adopt(tid)))
        thread->probation = true;
    if (thread && *(bool *)at_once)
        thread->probation = false;
    state_unlock();
}

void sweep_adopt(bool at_once) {
    files_list(sweep.tasks, ".", adopt, &at_once);
}

static int prepare(bool thorough) {
    bool by_name = rules_use(&settings.rules, KEY_NAME);
    int count = 0;
    threads_each (thread) {
        const struct facts *facts = &thread->facts;
        bool may_be_renamed =
            (by_name || facts->site->anonymous) && (thorough || facts->age < NAMED_WITHIN);
        sweep.readings[count++] =
            (struct reading){.thread = thread,
                             .id = facts->id,
                             .tid = thread->tid,
                             .hooked = thread->hooked,
                             .wants_stat = may_be_renamed || facts->starve.dropped,
                             .run = thread->run,
                             .wait = thread->wait,
                             .owes_wait = thread->owes_wait,
                             .at = thread->sampled};
    }
    return count;
}

static void take_reading(struct reading *reading, bool thorough) {
    int64_t run = kernel_thread_time(reading->tid), used = run - reading->run, now = clock_now();
    reading->seldom = used * 200 < now - reading->at;
    reading->run = run;
    reading->at = now;
    if (run < 0)
        return;
    reading->has_wait = reading->wait < 0 || !reading->seldom || (thorough && reading->owes_wait);
    if (reading->has_wait)
        reading->wait = read_wait(reading->tid);
    /* A tid that serves a new thread shows in its CPU time, and is told by its start time. */
    if (reading->wants_stat || (!reading->hooked && used))
        reading->has_stat = read_stat(reading->tid, &reading->stat);
}

static bool is_same_thread(const struct thread *thread, const struct reading *reading) {
    if (reading->run < thread->run)
        return false;
    return thread->hooked || !reading->has_stat || !thread->started ||
           thread->started == reading->stat.started;
}

static struct sample make_sample(struct thread *thread, const struct reading *reading) {
    uint64_t launches = thread->launches, calls = thread->calls;
    struct sample sample = {.span = reading->at - thread->sampled,
                            .run = reading->run - thread->run,
                            .launches = launches - thread->launches_seen,
                            .calls = calls - thread->calls_seen};
    if (thread->wait >= 0 && reading->wait > thread->wait)
        sample.wait = (reading->wait - thread->wait) / (reading->seldom ? THOROUGH_EVERY : 1);
    sample.wait = sample.wait < sample.span ? sample.wait : sample.span;
    thread->owes_wait = !reading->has_wait && (thread->owes_wait || sample.run);
    thread->sampled = reading->at;
    thread->run = reading->run;
    thread->wait = reading->wait;
    thread->launches_seen = launches;
    thread->calls_seen = calls;
    if (thread->facts.role != ROLE_HELPER)
        sizing_add_load(thread->facts.role == ROLE_HOST, sample.run, sample.wait);
    return sample;
}

static bool take_in(const struct reading *reading) {
    struct thread *thread = reading->thread;
    if (thread->facts.id != reading->id)
        return false;
    if (!is_same_thread(thread, reading)) {
        threads_remove(thread);
        return false;
    }
    if (reading->has_stat) {
        thread->started = reading->stat.started;
        thread->facts.last_cpu = reading->stat.cpu;
        threads_rename(thread, reading->stat.name);
    }
    thread->probation = false;
    if (thread->facts.pin >= 0 && reading->at - thread->pinned_since >= PIN_LASTS_AFTER)
        thread->facts.pin_lasting = true;
    return facts_observe(&thread->facts, make_sample(thread, reading),
                         (uint64_t)state.pid << 32 ^ (uint64_t)thread->born);
}

bool sweep_run(void) {
    bool thorough = ++sweep.count % THOROUGH_EVERY == 0, hurry = false;
    state_lock();
    int count = prepare(thorough);
    state_unlock();
    for (int i = 0; i < count; i++)
        take_reading(&sweep.readings[i], thorough);

    state_lock();
    for (int i = 0; i < count; i++)
        hurry |= take_in(&sweep.readings[i]);
    facts_compare(threads_facts());
    bounds_sweep(thorough);
    decide_all();
    decide_advise();
    /* An ended main thread stays listed, and so does ours. */
    long known = threads_count() + state.main_ended + 1;
    state_unlock();

    if (count_tasks() != known)
        sweep_adopt(false);
    return hurry;
}
