/* The GPU launch entry points. Both thunks.S and routes.c are made from this table, so a new one
 * is a new row; a new version also needs a node in hooks/exports.map.
 *
 * A VERSIONED row is exported under that version alone and not as the default, so that a weak or
 * RTLD_DEFAULT probe finds no runtime where there is none. The driver's names have no versions. */
#pragma once

#define POINTER_THUNKS 64
#define POINTER_THUNK_SIZE 16

// clang-format off
#define CUDA_DRIVER(ROW) \
    ROW(cuLaunchKernel)            ROW(cuLaunchKernel_ptsz) \
    ROW(cuLaunchKernelEx)          ROW(cuLaunchKernelEx_ptsz) \
    ROW(cuLaunchCooperativeKernel) ROW(cuLaunchCooperativeKernel_ptsz) \
    ROW(cuGraphLaunch)             ROW(cuGraphLaunch_ptsz)

#define CUDA_RUNTIME(ROW, version) \
    ROW(cudaLaunchKernel, version)            ROW(cudaLaunchKernel_ptsz, version) \
    ROW(cudaLaunchKernelExC, version)         ROW(cudaLaunchKernelExC_ptsz, version) \
    ROW(cudaLaunchCooperativeKernel, version) ROW(cudaLaunchCooperativeKernel_ptsz, version) \
    ROW(cudaGraphLaunch, version)             ROW(cudaGraphLaunch_ptsz, version) \
    ROW(__cudaLaunchKernel, version)          ROW(__cudaLaunchKernel_ptsz, version)

#define HIP(ROW) \
    ROW(hipLaunchKernel, hip_4.2)            ROW(hipLaunchKernel_spt, hip_5.2) \
    ROW(hipLaunchCooperativeKernel, hip_4.2) ROW(hipLaunchCooperativeKernel_spt, hip_5.2) \
    ROW(hipGraphLaunch, hip_4.3) \
    ROW(hipModuleLaunchKernel, hip_4.2)      ROW(hipExtLaunchKernel, hip_4.2)

#define GPU_ENTRIES(PLAIN, VERSIONED) \
    CUDA_DRIVER(PLAIN) \
    CUDA_RUNTIME(VERSIONED, libcudart.so.11.0) \
    CUDA_RUNTIME(VERSIONED, libcudart.so.12) \
    CUDA_RUNTIME(VERSIONED, libcudart.so.13) \
    HIP(VERSIONED)
// clang-format on
