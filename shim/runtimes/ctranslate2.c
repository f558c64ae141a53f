/* CTranslate2, and so faster-whisper. Each replica of a model has a thread, which tells OpenMP its
 * count once, as it starts. That is the option intra_threads or a default, so a lower count there
 * is exactly what a lower intra_threads would give.
 *
 * The thread then takes jobs from a queue, and each job gets a width. A job ends when the thread
 * goes back to the queue. For us it begins when it first asks OpenMP for the count, which the
 * runtime and its libraries do before they divide any work. */
#include "shim/core/calls.h"
#include "shim/runtimes/openmp.h"

/* ctranslate2::JobQueue::get */
#define GET_JOB "_ZN11ctranslate28JobQueue3getERKSt8functionIFvvEE"

static struct openmp_count openmp;

static _Thread_local struct {
    int asked;
    enum { NO_REPLICA, BETWEEN_JOBS, IN_JOB } state;
} replica;

static void before_set_count(struct import_call *call) {
    int asked = (int)call->arguments[0];
    if (asked <= 0)
        return;
    replica.asked = asked;
    call->arguments[0] = (uintptr_t)team_fit(RUNTIME_CTRANSLATE2, asked, NO_AVOIDED_COUNTS).count;
}

static void before_get_job(struct import_call *call) {
    (void)call;
    if (replica.state == IN_JOB)
        calls_leave();
    replica.state = replica.asked > 1 ? BETWEEN_JOBS : NO_REPLICA;
}

static void before_get_count(struct import_call *call) {
    (void)call;
    if (replica.state != BETWEEN_JOBS || openmp.get_level())
        return;
    replica.state = IN_JOB;
    openmp.set(calls_width(RUNTIME_CTRANSLATE2, replica.asked, false));
    calls_enter();
}

/* Only a process's first copy gets a width, and only if it reaches its queue through its GOT. */
static void attach(const struct loaded *own) {
    static const struct interception jobs[] = {
        {GET_JOB, .handler = before_get_job}, {"omp_get_max_threads", .handler = before_get_count}};
    if (imports_intercept(own->importer, "omp_set_num_threads", before_set_count) && !openmp.set &&
        got_slot(own->importer, GET_JOB) && openmp_find_count(&openmp, own->importer) &&
        imports_intercept_all(own->importer, jobs, COUNT_OF(jobs)))
        team_add_levers(RUNTIME_CTRANSLATE2, (struct levers){.width = LEVER_LIVE});
}

const struct adapter ctranslate2_adapter = {.attach = attach};
