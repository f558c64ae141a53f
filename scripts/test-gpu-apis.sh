#!/usr/bin/env bash
# Launches through the real CUDA, Vulkan, OpenCL, Level Zero and HIP libraries. It needs no GPU.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/engines.sh

need_packages pocl-opencl-icd ocl-icd-opencl-dev libze1 libamdhip64-5 procps
need_engine vulkan
need_engine torch
command -v nvcc >/dev/null || die "nvcc is not on the PATH"
CUDA_DRIVER_DIR=$(conda_prefix cuda-driver cuda-compat-impl)/cuda-compat
CUPY_PREFIX=$(python_prefix cupy cupy-cuda13x)
export CUDA_DRIVER_DIR CUPY_PREFIX
build_all "place placectl cuda cuda-engines"
prepared
cd tests/gpu
[ $# -gt 0 ] || set -- test_apis test_driver
PYTHONPATH=$PYTHONPATH:../engines "$SHIELD" python3 -m unittest -v "$@"
