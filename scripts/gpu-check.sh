#!/usr/bin/env bash
# Checks libplace with real CUDA programs, built against the static and the shared runtime. With no
# NVIDIA GPU it checks what can be checked, and says what it skipped.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

command -v nvcc >/dev/null || die "nothing was checked: nvcc is not on the PATH"
build_all "place placectl cuda"
prepared
runtime=$(dirname "$(realpath "$(command -v nvcc)")")/../lib64
nvcc -O2 -std=c++17 -I. -c tests/gpu/engine.cu -o "$BUILD_DIR/engine.o"
for cudart in static shared; do
    nvcc -cudart $cudart -Xlinker -rpath="$runtime" "$BUILD_DIR/engine.o" -o "$BUILD_DIR/cuda-engine-$cudart"
done
cd tests/gpu
"$SHIELD" python3 -m unittest -v test_gpu
