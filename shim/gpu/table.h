/* The GPU launch entry points. A new one is a new row.
 *
 * Any of them is seen where a program asks for a pointer to it. For calls by name there are two
 * kinds of row:
 *
 * - EXPORTED, under one symbol version and not as the default. Only a reference to that very
 * version binds to it, so a probe or a variable of the name does not. A new version also needs a
 * node in hooks/exports.map.
 * - IMPORTED, for names that have no version, or whose version varies. libplace does not export
 *   these, but rewrites the GOT slots of their callers (pointers.h). */
#pragma once

#define POINTER_THUNKS 128
#define POINTER_THUNK_SIZE 16

// clang-format off
#define CUDA_RUNTIME(ROW, version) \
    ROW(cudaLaunchKernel, version)            ROW(cudaLaunchKernel_ptsz, version) \
    ROW(cudaLaunchKernelExC, version)         ROW(cudaLaunchKernelExC_ptsz, version) \
    ROW(cudaLaunchCooperativeKernel, version) ROW(cudaLaunchCooperativeKernel_ptsz, version) \
    ROW(cudaGraphLaunch, version)             ROW(cudaGraphLaunch_ptsz, version) \
    ROW(__cudaLaunchKernel, version)          ROW(__cudaLaunchKernel_ptsz, version)

#define GPU_EXPORTED(ROW) \
    CUDA_RUNTIME(ROW, libcudart.so.11.0) \
    CUDA_RUNTIME(ROW, libcudart.so.12) \
    CUDA_RUNTIME(ROW, libcudart.so.13) \
    ROW(hipLaunchKernel, hip_4.2)            ROW(hipLaunchKernel_spt, hip_5.2) \
    ROW(hipLaunchCooperativeKernel, hip_4.2) ROW(hipLaunchCooperativeKernel_spt, hip_5.2) \
    ROW(hipGraphLaunch, hip_4.3) \
    ROW(hipModuleLaunchKernel, hip_4.2)      ROW(hipExtLaunchKernel, hip_4.2)

#define GPU_IMPORTED(ROW) \
    /* CUDA's driver */ \
    ROW(cuLaunchKernel)            ROW(cuLaunchKernel_ptsz) \
    ROW(cuLaunchKernelEx)          ROW(cuLaunchKernelEx_ptsz) \
    ROW(cuLaunchCooperativeKernel) ROW(cuLaunchCooperativeKernel_ptsz) \
    ROW(cuGraphLaunch)             ROW(cuGraphLaunch_ptsz) \
    /* HIP; the first has C++ linkage in some releases */ \
    ROW(hipExtModuleLaunchKernel) \
    ROW(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j) \
    ROW(hipGraphLaunch_spt)        ROW(hipModuleLaunchCooperativeKernel) \
    ROW(hipLaunchKernelExC)        ROW(hipDrvLaunchKernelEx) \
    /* Vulkan */ \
    ROW(vkQueueSubmit)             ROW(vkQueueSubmit2)       ROW(vkQueueSubmit2KHR) \
    /* OpenCL */ \
    ROW(clEnqueueNDRangeKernel)    ROW(clEnqueueTask) \
    /* Level Zero */ \
    ROW(zeCommandQueueExecuteCommandLists)   ROW(zeCommandListImmediateAppendCommandListsExp) \
    ROW(zeCommandListAppendLaunchKernel)     ROW(zeCommandListAppendLaunchCooperativeKernel) \
    ROW(zeCommandListAppendLaunchKernelWithArguments)

/* Functions that hand out pointers to those: through an argument, or as their result. */
#define GPU_LOOKUPS_BY_ARGUMENT(ROW) \
    ROW(cuGetProcAddress) ROW(cuGetProcAddress_v2) ROW(hipGetProcAddress)
#define GPU_LOOKUPS_BY_RESULT(ROW) \
    ROW(vkGetInstanceProcAddr) ROW(vkGetDeviceProcAddr)

/* A name of each API that has IMPORTED rows, by which to tell that it is loaded. */
#define GPU_APIS(ROW) \
    ROW(cuLaunchKernel) ROW(hipLaunchKernel) ROW(vkQueueSubmit) ROW(clEnqueueNDRangeKernel) \
    ROW(zeCommandQueueExecuteCommandLists)
// clang-format on
