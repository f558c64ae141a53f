#include "plan/threads/libraries.h"

/* The patterns allow for the hash that a Python wheel puts into a bundled library's name. The
 * compute runtimes are in runtime_list.h. */
// clang-format off
static const char *const gpu_libraries[] = {
    "libcuda.so*", "libcudart[.-]*", "libnvidia-*", "libcupti*", "libnccl*",
    "librccl*", "libamdhip64*", "libhsa-runtime*", "libamdocl*", "amdvlk*",
    "libvulkan_*", "libGLX_nvidia*", "libgallium*", "libmali*",
    "libpocl*", "lib*OpenCL*", "libigdrcl*", "libze_*", NULL};
static const char *const gpu_loaders[] = {
    "libvulkan.so*", "libOpenCL.so*", "libze_loader*", NULL};
static const char *const allocators[] = {
    "libjemalloc*", "libtcmalloc*", "libmimalloc*", NULL};
static const char *const other_pools[] = {
    "libnvomp*", "libblis*", NULL};
static const char *const interpreters[] = {
    "libpython*", "libjvm*", "libjli*", "libnode*", "libuv[.-]*", NULL};
static const char *const cpp_libraries[] = {
    "libstdc++*", "libc++*", NULL};
static const char *const driver_thread_names[] = {
    "cuda-EvtHandlr", "cuda[0-9]*", "llvmpipe-*", "*:disk$[0-9]*", "[[]vk*", NULL};
// clang-format on

enum origin libraries_origin(const char *file_name) {
    if (text_any_glob(gpu_libraries, file_name) || text_any_glob(allocators, file_name))
        return ORIGIN_SERVICE;
    bool pool = runtime_table[runtime_of_file(file_name)].starts_pool ||
                text_any_glob(other_pools, file_name);
    return pool ? ORIGIN_POOL : ORIGIN_ENGINE;
}

enum origin libraries_origin_by_thread_name(const char *name) {
    return text_any_glob(driver_thread_names, name) ? ORIGIN_SERVICE : ORIGIN_ENGINE;
}

bool libraries_is_gpu(const char *file_name) {
    return text_any_glob(gpu_libraries, file_name);
}

bool libraries_is_gpu_loader(const char *file_name) {
    return text_any_glob(gpu_loaders, file_name);
}

bool libraries_is_interpreter(const char *file_name) {
    return text_any_glob(interpreters, file_name);
}

bool libraries_sizes_pool(const char *file_name) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (text_any_glob(runtime_table[id].count_readers, file_name))
            return true;
    return libraries_is_interpreter(file_name) || text_any_glob(cpp_libraries, file_name) ||
           libraries_origin(file_name) == ORIGIN_POOL;
}
