#include "plan/threads/libraries.h"

/* The patterns allow for the hash that a Python wheel puts into a bundled library's name. The
 * compute runtimes are in runtime_table.c. */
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
static const char *const other_pool_sizers[] = {
    "libstdc++*", "libc++*", "libpython*", "libjvm*", "libnode*", "libuv[.-]*",
    "libggml*", "libllama*", "libwhisper*", "libtorch*", "libc10*", NULL};
static const char *const engine_names[] = {
    "ollama", "llama-*", "llamafile*", "whisper-*", NULL};
static const char *const driver_thread_names[] = {
    "cuda-EvtHandlr", "cuda[0-9]*", "llvmpipe-*", "*:disk$[0-9]*", "[[]vk*", NULL};
// clang-format on

static bool is_among(const char *name, const char *const *globs) {
    while (*globs && !text_glob(*globs, name))
        globs++;
    return *globs;
}

enum origin libraries_origin(const char *file_name) {
    if (is_among(file_name, gpu_libraries) || is_among(file_name, allocators))
        return ORIGIN_SERVICE;
    bool pool =
        runtime_table[runtime_of_file(file_name)].starts_pool || is_among(file_name, other_pools);
    return pool ? ORIGIN_POOL : ORIGIN_ENGINE;
}

enum origin libraries_origin_by_thread_name(const char *name) {
    return is_among(name, driver_thread_names) ? ORIGIN_SERVICE : ORIGIN_ENGINE;
}

bool libraries_is_gpu(const char *file_name) {
    return is_among(file_name, gpu_libraries);
}

bool libraries_is_gpu_loader(const char *file_name) {
    return is_among(file_name, gpu_loaders);
}

bool libraries_is_engine_name(const char *process_name) {
    return is_among(process_name, engine_names);
}

bool libraries_sizes_pool(const char *file_name) {
    return is_among(file_name, other_pool_sizers) || libraries_origin(file_name) == ORIGIN_POOL;
}
