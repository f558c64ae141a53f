/* Each way to launch makes its thread the host, and reaches the runtime with its
 * arguments whole. */
#include "tests/preload/harness.h"
#include "tests/stub/gpu.h"

#include <dlfcn.h>

/* With no sweep, the pin is kept however busy its CPU is. */
#define HOST_ON_B "PLACE_HOST_CPUS={B} PLACE_SWEEP_MS=0"

static struct gpu_job job;

static void expect_launched(int result, int served_by, uint64_t sum) {
    EXPECT(!result && job.served_by == served_by && job.argument_sum == sum);
    EXPECT_KEEPS(own_tid(), B, 0);
}

/* Twice: the first launch takes the slow path. */
static void check_driver(driver_launch *launch, int served_by) {
    for (int i = 0; i < 2; i++)
        expect_launched(launch(&job, 1, 2, 3, 4, 5, 6, 7, (void *)8, (void **)9, (void **)1),
                        served_by, 1234567891);
}

static void check_runtime(runtime_launch *launch, int served_by) {
    for (int i = 0; i < 2; i++)
        expect_launched(launch(&job, (struct dim3){1, 2, 4}, (struct dim3){8, 16, 32}, (void **)64,
                               128, (void *)256),
                        served_by, 511);
}

static void *from_driver(const char *name) {
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

CASE(driver_by_name, HOST_ON_B) {
    check_driver(cuLaunchKernel, BY_DRIVER);
}

CASE(driver_graph, HOST_ON_B) {
    expect_launched(cuGraphLaunch(&job, (void *)7), BY_DRIVER, 7);
}

CASE(runtime_by_name, HOST_ON_B) {
    check_runtime(cudaLaunchKernel, BY_RUNTIME);
}

CASE(runtime_graph, HOST_ON_B) {
    expect_launched(cudaGraphLaunch(&job, (void *)7), BY_RUNTIME, 7);
}

CASE(hip_by_name, HOST_ON_B) {
    check_runtime(hipLaunchKernel, BY_HIP);
}

CASE(hip_graph, HOST_ON_B) {
    expect_launched(hipGraphLaunch(&job, (void *)7), BY_HIP, 7);
}

CASE(driver_by_dlsym, HOST_ON_B) {
    EXPECT(from_driver("cuLaunchKernel") == from_driver("cuLaunchKernel"));
    check_driver((driver_launch *)from_driver("cuLaunchKernel"), BY_DRIVER);
}

CASE(runtime_by_rtld_default, HOST_ON_B) {
    check_runtime((runtime_launch *)dlsym(RTLD_DEFAULT, "cudaLaunchKernel"), BY_RUNTIME);
}

CASE(static_runtime_route, HOST_ON_B) {
    void *lookup, *plain, *per_thread, *other;
    int status = -1;
    EXPECT(!((get_proc_address *)from_driver("cuGetProcAddress_v2"))("cuGetProcAddress", &lookup,
                                                                     12000, 0, &status) &&
           !status);
    get_proc_address *find = (get_proc_address *)lookup;
    EXPECT(!find("cuLaunchKernel", &plain, 12000, 0, NULL) &&
           !find("cuLaunchKernel", &per_thread, 12000, 2, NULL));
    EXPECT(!find("cuInit", &other, 12000, 0, NULL) && other == from_driver("cuInit"));
    EXPECT(find("cuLaunchKernelEx", &other, 12000, 0, &status) == 500 && status == 1 && !other);
    EXPECT_KEEPS(getpid(), BOTH, 0);
    check_driver((driver_launch *)per_thread, BY_DRIVER_PTSZ);
    check_driver((driver_launch *)plain, BY_DRIVER);
}

CASE(four_argument_look_up, HOST_ON_B) {
    void *lookup, *launch;
    EXPECT(!cuGetProcAddress("cuGetProcAddress", &lookup, 11030, 0));
    EXPECT(!((__typeof__(&cuGetProcAddress))lookup)("cuLaunchKernel", &launch, 11030, 0));
    check_driver((driver_launch *)launch, BY_DRIVER);
}

CASE(inert_library_passes_launches_on, "") {
    for (int i = 0; i < 2; i++)
        EXPECT(!cudaGraphLaunch(&job, (void *)7) && job.argument_sum == 7);
    EXPECT(!find_thread("libplace"));
}

CASE(launch_keeps_errno_and_dlerror, "PLACE_HOST_CPUS={B}") {
    EXPECT(!dlopen("libnothing.so", RTLD_NOW));
    errno = EDOM;
    int result = cudaGraphLaunch(&job, NULL);
    EXPECT(!result && errno == EDOM && dlerror());
}

CASE(driver_threads_are_helpers, AUX) {
    set_mask(0, B);
    EXPECT(!cuInit(0) && !cuGraphLaunch(&job, NULL));
    EXPECT_MASK(cuStandInThread(0), A);
    EXPECT_MASK(cuStandInThread(1), A);
}
