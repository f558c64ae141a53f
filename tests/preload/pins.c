/* Our own pins: the host's, the workers', and what the engine is told of them. */
#include "tests/preload/harness.h"
#include "tests/preload/launch.h"

#include <sys/sysinfo.h>

CASE(host_is_pinned_at_its_first_launch, "PLACE_HOST_CPUS={B}") {
    launch();
    EXPECT_KEEPS(getpid(), B, 0);
    EXPECT(actor_start(LIGHT)->first_mask == BOTH);
}

CASE(host_and_worker_swap, "PLACE_HOST_CPUS={B}") {
    struct actor *worker = actor_start(LIGHT);
    actor_pin(worker, B);
    set_mask(0, A);
    EXPECT_MASK(getpid(), B);
    EXPECT_MASK(worker->tid, A);
    EXPECT(told_mask() == A);
    control("off");
    EXPECT(mask_of(getpid()) == A && mask_of(worker->tid) == B);
}

CASE(our_pin_is_invisible, "PLACE_HOST_CPUS={A}") {
    cpu_set_t set, both = to_cpu_set(BOTH);
    launch();
    EXPECT(mask_of(getpid()) == A && told_mask() == BOTH);
    EXPECT(!pthread_getaffinity_np(pthread_self(), sizeof set, &set) && CPU_EQUAL(&set, &both));
    EXPECT(!sched_setaffinity(0, sizeof set, &set));
    EXPECT_KEEPS(getpid(), A, 0);
    EXPECT(sched_getaffinity(0, 1, &set) == -1 && errno == EINVAL);
}

static void get_then_set(void *unused) {
    set_mask(0, unused ? 0 : told_mask());
}

CASE(get_then_set_is_no_pin, AUX) {
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT_MASK(helper->tid, B);
    actor_do(helper, get_then_set, NULL);
    EXPECT_KEEPS(helper->tid, B, 300);
}

CASE(slot_is_used_again,
     "PLACE_HOST_CPUS={A} PLACE_WORKER_CPUS={A},{B} PLACE_RULES=worker:sym=act") {
    launch();
    struct actor *first = actor_start(LIGHT), *second = actor_start(LIGHT);
    EXPECT(first->first_mask == B && second->first_mask == BOTH);
    actor_end(first);
    EXPECT_MASK(second->tid, B);
}

CASE(too_many_workers_get_advice, "PLACE_WORKER_CPUS=auto PLACE_RULES=worker:sym=act",
     .says = "give it 2 threads") {
    set_mask(0, A);
    struct actor *first = actor_start(LIGHT), *second = actor_start(LIGHT);
    EXPECT_MASK(first->tid, B);
    await_warning();
    EXPECT_KEEPS(first->tid, B, 200);
    EXPECT_KEEPS(second->tid, BOTH, 0);
}

CASE(advice_counts_in_the_singular,
     "PLACE_WORKER_CPUS=auto PLACE_RULES=worker:sym=act PLACE_REPLICA=0/2 PLACE_PROCESS=*",
     .says = "runs 1 worker where this machine suits 0; give it 1 thread in all") {
    actor_start(LIGHT);
    await_warning();
}

CASE(each_gpu_has_its_host, "PLACE_HOST_CPUS={B},{A}") {
    struct actor *first = actor_start(LIGHT), *second = actor_start(LIGHT);
    first->each_turn = launch;
    EXPECT_MASK(first->tid, B);
    second->each_turn = launch;
    EXPECT_MASK(second->tid, A);
    EXPECT_KEEPS(first->tid, B, 0);
}

CASE(launching_prefill_thread_is_no_host, "PLACE_HOST_CPUS={B},{A}") {
    struct actor *host = actor_start(LIGHT), *prefill = actor_start(LIGHT);
    host->each_turn = launch;
    work_sleep(2000000);
    prefill->each_turn = launch;
    EXPECT_KEEPS(prefill->tid, BOTH, 700);
    EXPECT_KEEPS(host->tid, B, 0);
}

/* If stderr holds this one message and no more, empties it. The runner refuses anything else. */
static void allow_message(const char *message) {
    char said[200] = "", line[200];
    snprintf(line, sizeof line, "libplace[%d]: %s\n", getpid(), message);
    EXPECT(pread(STDERR_FILENO, said, sizeof said - 1, 0) >= 0);
    if (!strcmp(said, line))
        EXPECT(!ftruncate(STDERR_FILENO, 0) && !lseek(STDERR_FILENO, 0, SEEK_SET));
}

/* Both threads are hosts until main has been seen to stop launching. On a busy machine main can
 * spend a whole sweep in a run queue, which looks like a host that spins while its GPU works. The
 * two hosts then last long enough for the library to say that they leave no CPU spare. */
CASE(warm_up_on_main_gives_way, AUX " PLACE_HOST_CPUS={B}") {
    launch();
    struct actor *host = actor_start(BUSY);
    host->each_turn = launch;
    EXPECT_MASK(host->tid, B);
    EXPECT_MASK(getpid(), A);
    allow_message("no spare CPU, so helpers run beside the threads that compute");
}

CASE(worker_count_sizes_the_pool, "PLACE_WORKER_COUNT=0") {
    EXPECT(told_mask() == A || told_mask() == B);
    EXPECT(sysconf(_SC_NPROCESSORS_ONLN) == 1 && get_nprocs() == 1 &&
           sysconf(_SC_NPROCESSORS_CONF) >= 2);
    EXPECT_KEEPS(getpid(), BOTH, 0);
}

CASE(worker_count_spares_other_libraries, "PLACE_WORKER_COUNT=0") {
    void *indexer = dlopen(built("libindexer.so"), RTLD_NOW);
    EXPECT(((int (*)(void))dlsym(indexer, "indexer_slots"))() >= 2 && get_nprocs() == 1);
}

CASE(worker_count_does_not_change, "PLACE_WORKER_COUNT=auto PLACE_PROCESS=*") {
    EXPECT(get_nprocs() == 2);
    set_mask_from_outside(getpid(), B);
    EXPECT_MASK(await_library_thread(), B);
    EXPECT(get_nprocs() == 2);
}
