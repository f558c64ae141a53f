#!/usr/bin/env bash
# Checks libplace with real CUDA programs, built against the static and the shared runtime. With no
# NVIDIA GPU it checks what can be checked, and says what it skipped.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

command -v nvcc >/dev/null || {
    echo "Skipped everything: nvcc is not on the PATH."
    exit 0
}
need_packages gcc make cmake
export BUILD_DIR=$BUILD_DIR-gpu
build "$BUILD_DIR" "place placectl cuda" -DPLACE_PRELOAD_TESTS_ONLY=ON
runtime=$(dirname "$(realpath "$(command -v nvcc)")")/../lib64
for cudart in static shared; do
    nvcc -O2 -std=c++17 -I. -cudart $cudart -Xlinker -rpath="$runtime" tests/gpu/engine.cu -o "$BUILD_DIR/cuda-engine-$cudart"
done
cd tests/gpu
python3 -m unittest -v test_gpu
