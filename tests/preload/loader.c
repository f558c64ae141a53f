/* dlsym, dlopen and other libraries, in a program that links no GPU library. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/wait.h>

#pragma weak cudaLaunchKernel
#pragma weak hipLaunchKernel
#pragma weak cuLaunchKernel

/* A sweep would take the pin back on a busy machine. */
#define PINS_HOST "PLACE_HOST_CPUS={B} PLACE_SWEEP_MS=0"

static void *open_plugin(const char *name, int scope) {
    void *plugin = dlopen(built(name), RTLD_NOW | scope);
    EXPECT(plugin);
    return plugin;
}

static int launch_in(void *plugin) {
    return ((int (*)(void))dlsym(plugin, "plugin_launch"))();
}

CASE(probes_find_no_gpu_where_there_is_none, AUX) {
    static const char *const names[] = {"cudaLaunchKernel", "cuLaunchKernel", "cuGetProcAddress_v2",
                                        "hipLaunchKernel"};
    void *scopes[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
    EXPECT(!cudaLaunchKernel && !hipLaunchKernel && !cuLaunchKernel);
    for (int i = 0; i < 12; i++)
        EXPECT(!dlsym(scopes[i % 3], names[i / 3]) && dlerror());
}

CASE(local_runtime_is_found, PINS_HOST) {
    EXPECT(launch_in(open_plugin("libplugin-a.so", RTLD_LOCAL)) == BY_RUNTIME);
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(driver_that_a_local_library_calls_by_name_is_found, PINS_HOST) {
    EXPECT(launch_in(open_plugin("libplugin-driver.so", RTLD_LOCAL)) == BY_DRIVER);
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(library_in_another_namespace_is_left_alone, AUX) {
    void *plugin = dlmopen(LM_ID_NEWLM, built("libplugin-driver.so"), RTLD_NOW);
    if (!plugin)
        skip(dlerror()); /* under an old C library, the new namespace finds the system's */
    EXPECT(launch_in(plugin) == BY_DRIVER);
}

static void use_variables(void) {
    struct gpu_job job = {0};
    void *loader = open_plugin("libvariables.so", RTLD_GLOBAL);
    int (*launch)(const char *, void *) =
        (int (*)(const char *, void *))dlsym(loader, "variables_launch");
    EXPECT(!launch(built("stand-in/libcuda.so.1"), &job) && job.served_by == BY_DRIVER);
    EXPECT(*(void **)dlsym(loader, "cuLaunchKernel") == &job);
    EXPECT(*(void **)dlsym(RTLD_DEFAULT, "vkQueueSubmit") == &job);
}

CASE(variables_with_the_names_of_launch_functions, PINS_HOST) {
    use_variables();
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(such_variables_under_an_inert_library, "") {
    use_variables();
}

CASE(each_library_keeps_its_own_runtime, AUX) {
    void *first = open_plugin("libplugin-a.so", RTLD_LOCAL);
    EXPECT(launch_in(first) == BY_RUNTIME);
    void *second = open_plugin("libplugin-b.so", RTLD_LOCAL);
    for (int i = 0; i < 3; i++)
        EXPECT(launch_in(second) == BY_RUNTIME_COPY && launch_in(first) == BY_RUNTIME);
}

CASE(global_runtime_comes_first, AUX) {
    open_plugin("stand-in/libcudart.so.13", RTLD_GLOBAL);
    EXPECT(launch_in(open_plugin("libplugin-b.so", RTLD_LOCAL)) == BY_RUNTIME);
}

CASE(bound_library_ignores_a_later_global_runtime, AUX) {
    void *plugin = open_plugin("libplugin-a.so", RTLD_LOCAL);
    open_plugin("stand-in/libcudart-copy.so.13", RTLD_GLOBAL);
    EXPECT(launch_in(plugin) == BY_RUNTIME);
}

CASE(distant_need_by_path_is_told_from_its_namesake, AUX) {
    open_plugin("stand-in/libcudart.so.13", RTLD_LOCAL);
    EXPECT(launch_in(open_plugin("libplugin-far.so", RTLD_LOCAL)) == BY_RUNTIME_COPY);
}

CASE(indirect_launch_function_is_found, AUX) {
    EXPECT(launch_in(open_plugin("libplugin-indirect.so", RTLD_LOCAL)) == BY_HIP);
}

CASE(unloaded_runtime_is_forgotten, AUX) {
    for (int i = 0; i < 600; i++) {
        void *plugin = open_plugin(i % 2 ? "libplugin-b.so" : "libplugin-a.so", RTLD_LOCAL);
        EXPECT(launch_in(plugin) == (i % 2 ? BY_RUNTIME_COPY : BY_RUNTIME) && !dlclose(plugin));
    }
}

CASE(dlsym_still_sees_its_caller, AUX) {
    void *plugin = open_plugin("libplugin-a.so", RTLD_LOCAL);
    void *(*find)(void *, const char *) =
        (void *(*)(void *, const char *))dlsym(plugin, "plugin_find");
    EXPECT(!dlsym(RTLD_DEFAULT, "plugin_launch") && find(RTLD_DEFAULT, "plugin_launch"));
    EXPECT(!find(RTLD_NEXT, "plugin_launch") && find(RTLD_NEXT, "cudaGraphLaunch"));
    EXPECT(!dlsym(RTLD_DEFAULT, "cudaGraphLaunch") && find(RTLD_DEFAULT, "cudaGraphLaunch") &&
           !dlerror());
    EXPECT(dlsym(RTLD_NEXT, "pthread_create") == dlsym(RTLD_DEFAULT, "pthread_create"));
}

CASE(constructor_may_wait_for_a_thread, AUX) {
    set_mask(0, A);
    EXPECT(launch_in(open_plugin("libplugin-c.so", RTLD_LOCAL)) == BY_RUNTIME);
}

static void launch_from_constructor_beside_copy(int scope, int served_by) {
    open_plugin("stand-in/libcudart-copy.so.13", scope);
    EXPECT(launch_in(open_plugin("libplugin-c.so", RTLD_LOCAL)) == served_by);
}

CASE(constructor_may_wait_beside_a_local_runtime, AUX) {
    launch_from_constructor_beside_copy(RTLD_LOCAL, BY_RUNTIME);
}

CASE(constructor_may_wait_beside_a_global_runtime, AUX) {
    launch_from_constructor_beside_copy(RTLD_GLOBAL, BY_RUNTIME_COPY);
}

CASE(constructor_may_wait_beside_a_preloaded_launch_hook, AUX, .after = "liblaunch-hook.so") {
    launch_from_constructor_beside_copy(RTLD_LOCAL, BY_HIP);
}

CASE(thread_start_keeps_dlerror, AUX) {
    set_mask(0, A);
    EXPECT(!dlopen("libnothing.so", RTLD_NOW));
    actor_start(ASLEEP);
    EXPECT(dlerror());
}

CASE(later_hooks_are_still_called, AUX, .after = "libneighbour.so") {
    const int *creates = dlsym(RTLD_DEFAULT, "only_the_neighbour_knows");
    EXPECT(creates);
    set_mask(0, A);
    int before = *creates;
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
    EXPECT(*creates == before + 1);
}

CASE(pin_before_our_constructor, AUX " TEST_BIND_EARLY=1", .after = "libneighbour.so") {
    EXPECT(NEIGHBOUR(int, early_cpus) == 2 && mask_of(getpid()) == A);
    is_decoding = true;
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

CASE(later_hook_may_call_ours_from_its_start_routine, AUX, .after = "libneighbour.so") {
    set_mask(0, A);
    for (int i = 0; i < 50; i++)
        actor_end(actor_start(ASLEEP));
    EXPECT_MASK(actor_start(LIGHT)->tid, B);
}

static void *mark(void *flag) {
    return *(bool *)flag = true, NULL;
}

/* The neighbour joins inside the call, as a signal handler that calls exit could. */
CASE(thread_starts_though_its_creator_is_held_up, AUX, .after = "libneighbour.so") {
    pthread_t thread;
    bool ran = false;
    NEIGHBOUR(&join, after_create) = join;
    EXPECT(!pthread_create(&thread, NULL, mark, &ran) && ran);
}

CASE(earlier_fork_handler_may_start_a_thread, AUX, .after = "libneighbour.so") {
    int status;
    if (is_emulated())
        skip("qemu-user cannot start a thread in a forked child");
    actor_start(ASLEEP);
    if (!fork())
        _exit(pthread_join(NEIGHBOUR(pthread_t, worker), NULL));
    EXPECT(wait(&status) > 0 && !status);
}

CASE(dependency_that_calls_the_driver_is_found_each_time_it_is_loaded, PINS_HOST) {
    for (int i = 0; i < 3; i++) {
        void *plugin = open_plugin("libplugin-outer.so", RTLD_LOCAL);
        EXPECT(i < 2 ? dlsym(plugin, "plugin_launch") && !dlclose(plugin)
                     : launch_in(plugin) == BY_DRIVER);
    }
    EXPECT_KEEPS(getpid(), B, 0);
}

CASE(each_object_is_offered_once_and_handlers_chain, "") {
    bool (*offers_are)(void *, const char *) = (bool (*)(void *, const char *))dlsym(
        open_plugin("liboffers.so", RTLD_LOCAL), "offers_are");
    for (int i = 0; i < 100; i++) {
        void *plugin = open_plugin("libplugin-outer.so", RTLD_LOCAL);
        EXPECT(offers_are(plugin, "libcuda.so.1 libplugin-needed.so libplugin-outer.so "));
        EXPECT(launch_in(plugin) == BY_DRIVER && offers_are(plugin, "second first "));
        EXPECT(!dlclose(plugin) && offers_are(NULL, ""));
    }
}

static _Atomic bool is_held;

static void hold(int unused) {
    (void)unused;
    for (is_held = true;;)
        pause();
}

static int hold_in_walk(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)info, (void)size, (void)unused;
    hold(0);
    return 0;
}

static void *walk_for_ever(void *unused) {
    dl_iterate_phdr(hold_in_walk, NULL);
    return unused;
}

static void start_held_thread(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    if (is_emulated())
        skip("qemu-user cannot start a thread in a forked child");
    EXPECT(!pthread_create(&thread, NULL, routine, argument));
    EVENTUALLY(is_held);
}

static void expect_child_to_succeed(void) {
    int status;
    EXPECT(wait(&status) > 0 && !status);
}

/* Runs `call` in a child that finds the loader's list locked for ever, and then in its parent. */
static void call_beside_a_walk(void (*call)(void *), const char *library) {
    void *plugin = open_plugin(library, RTLD_LOCAL);
    open_plugin(library, RTLD_LOCAL), open_plugin(library, RTLD_LOCAL);
    start_held_thread(walk_for_ever, NULL);
    if (!fork()) {
        call(plugin);
        _exit(0);
    }
    expect_child_to_succeed();
    call(plugin);
    _exit(0);
}

static void close_once(void *plugin) {
    EXPECT(!dlclose(plugin));
}

static void launch_as_host(void *plugin) {
    EXPECT(launch_in(plugin) && true_mask() == B);
}

static void start_worker(void *unused) {
    (void)unused;
    set_mask(0, A);
    EXPECT(told_mask() == A && !syscall(SYS_sched_yield));
    EXPECT(actor_start(LIGHT)->first_mask == B);
}

CASE(dlclose_beside_a_walk, "") {
    call_beside_a_walk(close_once, "libplugin-a.so");
}

CASE(dlsym_beside_a_walk, PINS_HOST) {
    call_beside_a_walk(launch_as_host, "libplugin-driver.so");
}

CASE(first_launch_beside_a_walk, PINS_HOST) {
    call_beside_a_walk(launch_as_host, "libplugin-a.so");
}

CASE(thread_start_beside_a_walk,
     "PLACE_WORKER_CPUS={B} PLACE_RULES=worker:sym=act PLACE_SWEEP_MS=0") {
    call_beside_a_walk(start_worker, "libplugin-a.so");
}

static void *stop_in_rewrite(void *plugin) {
    EXPECT(!dlsym(RTLD_DEFAULT, "nothing_has_this_name")); /* malloc calls mprotect at first */
    signal(SIGSYS, hold);
    forbid(SYS_mprotect, SECCOMP_RET_TRAP);
    return dlsym(plugin, "plugin_launch");
}

CASE(child_rewrites_slots_though_forked_during_a_rewrite, PINS_HOST) {
    void *other = open_plugin("libplugin-needed.so", RTLD_LOCAL);
    start_held_thread(stop_in_rewrite, open_plugin("libplugin-driver.so", RTLD_LOCAL));
    if (!fork()) {
        launch_as_host(other);
        _exit(0);
    }
    expect_child_to_succeed();
    _exit(0);
}

static void *load_and_unload(void *library) {
    for (int i = 0; i < (is_emulated() ? 20 : 300); i++) {
        void *plugin = open_plugin(library, RTLD_LOCAL);
        EXPECT(launch_in(plugin) && !dlclose(plugin));
        actor_end(actor_start(ASLEEP));
    }
    return NULL;
}

CASE(threads_load_and_unload_at_once, AUX, .any_stderr = true, .seconds = 120) {
    char *libraries[] = {"libplugin-a.so", "libplugin-driver.so", "libplugin-outer.so"};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        EXPECT(!pthread_create(&threads[i], NULL, load_and_unload, libraries[i]));
    for (int i = 0; i < 3; i++)
        join(threads[i]);
}
