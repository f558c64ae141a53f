#!/usr/bin/env bash
# Launches through the real Vulkan, OpenCL, Level Zero and HIP libraries. It needs no GPU.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/engines.sh

need_packages pocl-opencl-icd ocl-icd-opencl-dev libze1 libamdhip64-5 procps
need_engine vulkan
build_all "place placectl"
prepared
cd tests/gpu
PYTHONPATH=$PYTHONPATH:../engines "$SHIELD" python3 -m unittest -v "${@:-test_apis}"
