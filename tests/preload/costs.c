/* What the frequent hooks must not do. scripts/bench.sh measures what they cost. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <linux/seccomp.h>

CASE(launch_makes_no_system_call, ALL_AUTO) {
    graph_launch *by_pointer =
        (graph_launch *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphLaunch");
    struct gpu_job job = {0};
    for (volatile int i = 0; i < 1000; i++) {
        if (i == 1)
            allow_only(SYS_exit_group);
        EXPECT(!cudaGraphLaunch(&job, NULL) && !by_pointer(&job, NULL));
    }
    _exit(0);
}

static _Thread_local int look_ups;

/* The unwinder and the naming of a site find objects by one of these, whichever glibc has. */
#define COUNTED(name)                                                                              \
    __attribute__((visibility("default"))) int counted_##name(void *a, void *b) __asm__(#name);    \
    int counted_##name(void *a, void *b) {                                                         \
        look_ups++;                                                                                \
        return ((int (*)(void *, void *))dlsym(RTLD_NEXT, #name))(a, b);                           \
    }
COUNTED(dl_iterate_phdr)
COUNTED(_dl_find_object)
COUNTED(dladdr)

CASE(known_site_opens_no_file_and_looks_nothing_up, AUX " PLACE_RULES=keep:sym=none") {
    set_mask(0, A);
    for (volatile int i = 0; i < 30; i++) {
        if (i == 1) {
            EXPECT(look_ups);
            look_ups = 0;
            forbid(SYS_openat, SECCOMP_RET_KILL_PROCESS);
            forbid(SYS_read, SECCOMP_RET_KILL_PROCESS);
        }
        struct actor *brief = actor_start(ASLEEP);
        EXPECT(brief->first_mask & B);
        actor_end(brief);
        work_sleep(10000);
    }
    EXPECT(!look_ups);
}
