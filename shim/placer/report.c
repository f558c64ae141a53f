#include "shim/placer/report.h"

#include "plan/base/files.h"
#include "plan/threads/roles.h"
#include "shim/base/log.h"
#include "shim/preload/state.h"

#include <fcntl.h>

static char line[900];

static void add_name(struct text *text, pid_t tid) {
    char path[48], name[THREAD_NAME_SIZE + 2];
    struct text where = TEXT(path);
    text_add(&where, "/proc/self/task/%d/comm", tid);
    ssize_t length = files_read(AT_FDCWD, path, name, sizeof name);
    name[length > 0 ? length - 1 : 0] = '\0';
    text_add_safe(text, name, sizeof name);
}

static void add_cpus(struct text *text, const char *label, const struct cpuset *cpus) {
    text_add(text, "%s%s", label, cpuset_empty(cpus) ? "none" : "");
    cpuset_format(text, cpus);
}

void report_thread(struct thread *thread, bool moved) {
    if (settings.log < LOG_INFO || !state.engine)
        return;
    const char *why = roles_explain(&thread->facts);
    if (!moved && why == thread->told)
        return;
    /* A pool may start hundreds of like threads a second. */
    struct site *site = threads_site(thread);
    bool repeats =
        !thread->told && site->told == why && site->told_mask == cpuset_hash(&thread->mask);
    if (!thread->told) {
        site->told = why;
        site->told_mask = cpuset_hash(&thread->mask);
    }
    thread->told = why;
    if (repeats && settings.log < LOG_DEBUG)
        return;
    struct text text = TEXT(line);
    text_add(&text, "thread %d (", thread->tid);
    add_name(&text, thread->tid);
    text_add(&text, ") from %s: %s, %s%s", threads_site(thread)->name,
             roles_name(thread->facts.role), why, roles_remark(&thread->facts));
    add_cpus(&text, moved ? "; moved to CPUs " : "; stays on CPUs ", &thread->mask);
    log_info("%s", line);
}

void report_layout(const struct layout *layout) {
    if (settings.log < LOG_INFO)
        return;
    struct text text = TEXT(line);
    add_cpus(&text, "plan: host ", &layout->hosts);
    add_cpus(&text, ", workers ", &layout->workers);
    add_cpus(&text, ", spare ", &layout->spare);
    if (layout->plan->replica.count)
        text_add(&text, ", replica %d/%d", layout->plan->replica.index,
                 layout->plan->replica.count);
    log_info("%s", line);
}
