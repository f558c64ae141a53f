#!/usr/bin/env bash
# Usage: bench.sh [--rounds N] [--load LOAD]... [SECTION]...
# Run it with nothing else running. --help lists the sections.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

for word; do
    case $word in
    llama | gomp | visitor) need_engine llama ;;
    ollama | pytorch | whisper | onnx | vulkan) need_engine "$word" ;;
    opencl) need_packages pocl-opencl-icd ocl-icd-opencl-dev ;;
    esac
    case $word in llama | gomp | visitor | ollama | pytorch) need_model ;; esac
done
need_packages gcc g++ make cmake python3 hwloc-nox likwid valgrind stress-ng golang-go
export BUILD_DIR=$BUILD_DIR-bench
build "$BUILD_DIR" "place placectl stub-engine bench-costs bench-requests" -DPLACE_UNIT_TESTS=OFF
PYTHONPATH=$PYTHONPATH:tests/engines python3 tests/bench/bench.py "$@"
