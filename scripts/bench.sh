#!/usr/bin/env bash
# Usage: bench.sh [OPTION]... [NAME]...; --help lists both. Run it with nothing else running.
# With BUILD_DIR set, it measures the build in that folder as it stands.
given_build=${BUILD_DIR:-}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/engines.sh
source scripts/engines.sh

PYTHONPATH=$PYTHONPATH:$PWD/tests/engines
needs=$(python3 tests/bench/bench.py --needs "$@" | sed -n 's/^needs://p')
wanted="place placectl large-node"
for need in $needs; do
    case $need in
    llama | ollama | vulkan)
        need_engine "$need"
        need_model
        ;;
    pytorch | torch | wheels | onnx-old | whisper | xla | pools | others) need_engine "$need" ;;
    http)
        need_engine torch
        need_packages wrk
        ;;
    retrieval)
        need_engine retrieval
        need_packages wrk
        ;;
    stencil) need_packages gcc clang libomp-dev ;;
    soak)
        need_engine pytorch
        need_engine llama
        need_model
        ;;
    crowd | imports) need_engine wheels ;;
    metrics)
        need_engine pytorch
        need_packages time
        ;;
    opencl) need_packages pocl-opencl-icd ocl-icd-opencl-dev ;;
    polling) need_engine torch ;;&
    peers) need_packages hwloc-nox likwid ;;&
    launch) need_packages valgrind ;;&
    light) need_packages golang-go ;;&
    stress) need_packages stress-ng ;;&
    *) wanted="place placectl large-node stub-engine bench-costs bench-requests" ;;
    esac
done
if [ -n "$needs" ] && [ -z "$given_build" ]; then
    need_packages gcc g++ make cmake
    BUILD_DIR=$BUILD_DIR-bench
    build "$BUILD_DIR" "$wanted" -DPLACE_UNIT_TESTS=OFF
fi
exec python3 tests/bench/bench.py "$@"
