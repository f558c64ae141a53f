/* The PLACE_ variables, in a real process. */
#include "tests/preload/harness.h"

#include <fcntl.h>

static void expect_inert(void) {
    int threads = count_threads();
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    EXPECT(helper->first_mask == A);
    EXPECT_KEEPS(helper->tid, A, 500);
    EXPECT(count_threads() == threads + 1);
}

static void expect_placed(void) {
    set_mask(0, A);
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

static void expect_watched_only(void) {
    set_mask(0, A);
    EXPECT_KEEPS(actor_start(LIGHT)->tid, A, 400);
}

CASE(no_variable_no_effect, "") {
    expect_inert();
}

CASE(another_process_is_spared, AUX " PLACE_WORKER_COUNT=0 PLACE_PROCESS=llama-*") {
    EXPECT(told_mask() == BOTH);
    expect_inert();
}

CASE(named_process_is_an_engine_at_once,
     "PLACE_SWEEP_MS=0 PLACE_HOST_CPUS={B} PLACE_PROCESS=preload-set*") {
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(wrong_list, "PLACE_AUX_CPUS=1-x", .says = "PLACE_AUX_CPUS=1-x") {
    expect_watched_only();
}

CASE(list_with_no_usable_cpu, "PLACE_AUX_CPUS=8000", .says = "PLACE_AUX_CPUS") {
    expect_watched_only();
}

CASE(unknown_name, AUX " PLACE_AUX_CPU=1", .says = "PLACE_AUX_CPU: unknown") {
    expect_placed();
}

CASE(wrong_sysroot, AUX " PLACE_SYSROOT=/proc/sys", .says = "PLACE_SYSROOT: no machine") {
    expect_placed();
}

CASE(wrong_log_file, AUX " PLACE_LOG_FILE=/nonexistent/log", .says = "PLACE_LOG_FILE: no such") {
    expect_placed();
}

CASE(log_off_is_silent, AUX " PLACE_LOG=OFF PLACE_SWEEP_MS=soon") {
    expect_placed();
}

CASE(log_file_tells_each_move, AUX " PLACE_LOG=info PLACE_LOG_FILE={BUILD}/log-%p.txt") {
    char name[40], log[4096] = "";
    set_mask(0, A);
    struct actor *helper = actor_start(LIGHT);
    pthread_setname_np(helper->handle, "a\033[2J\nb");
    EXPECT_MASK(helper->tid, B);
    control("state");
    snprintf(name, sizeof name, "log-%d.txt", getpid());
    EXPECT(read(open(built(name), O_RDONLY), log, sizeof log - 1) > 0 && !unlink(built(name)));
    EXPECT(strstr(log, "plan: host") && strstr(log, "helper, light; moved to CPUs"));
    EXPECT(strstr(log, "(a\\x1b[2J\\x0ab)") && !strchr(log, '\033'));
}

CASE(no_sweep_no_thread, AUX " PLACE_SWEEP_MS=0 PLACE_RULES=helper:sym=act") {
    int threads = count_threads();
    set_mask(0, A);
    EXPECT(actor_start(LIGHT)->first_mask == B);
    EXPECT(count_threads() == threads + 1);
}

CASE(rule_by_library, AUX " PLACE_RULES=Keep:LIB=preload-settings") {
    expect_watched_only();
}

CASE(rules_by_name,
     "PLACE_AUX_CPUS=auto PLACE_RULES=heavy:name=copy*,helper:name=spin,keep:name=io") {
    set_mask(0, A);
    struct actor *copier = actor_start(LIGHT), *spinner = actor_start(BUSY),
                 *io = actor_start(LIGHT);
    pthread_setname_np(copier->handle, "copy-0");
    pthread_setname_np(spinner->handle, "spin");
    pthread_setname_np(io->handle, "io");
    EXPECT_MASK(spinner->tid, B);
    EXPECT_MASK(io->tid, A);
    EXPECT_KEEPS(copier->tid, BOTH, 500);
    EXPECT_KEEPS(spinner->tid, B, 0);
}

CASE(replica_keeps_to_its_share, ALL_AUTO " PLACE_REPLICA=1/2 PLACE_PROCESS=*",
     .any_stderr = true) {
    mask_t share = mask_of(getpid());
    EXPECT(share == A || share == B);
    EXPECT(actor_start(LIGHT)->first_mask == share);
    EXPECT(told_mask() == BOTH);
}

CASE(no_sweep_narrows_nothing_that_it_could_not_release, AUX " PLACE_SWEEP_MS=0") {
    set_mask(0, A);
    for (int i = 0; i < 50; i++) {
        struct actor *brief = actor_start(ASLEEP);
        EXPECT(brief->first_mask == BOTH);
        actor_end(brief);
        work_sleep(10000);
    }
}
