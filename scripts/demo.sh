#!/usr/bin/env bash
# Usage: demo.sh [onnx|llama|stub]. Runs an engine without and with libplace: for the first two, the
# placectl on the PATH, or else one that it builds.
#   onnx    ONNX Runtime with all-MiniLM-L6-v2. It needs pip, and downloads a model of 90 MB.
#   llama   llama.cpp with SmolLM2. It needs micromamba, mamba or conda, and downloads 270 MB.
#   stub    A made-up GPU engine, whose threads are moved. It downloads nothing.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/engines.sh
source scripts/engines.sh

show_stub() {
    printf '\n%s\n' "$1"
    shift
    timeout 60 env "$@" "$BUILD_DIR/stub-engine" --tokens 1000 | sed 's/^/  /'
}

case ${1:-onnx} in
onnx)
    WHEELS_PREFIX=$(python_prefix onnx onnxruntime) # the others are not needed
    export WHEELS_PREFIX
    need_onnx_model
    ;;
llama)
    need_engine llama
    need_model
    ;;
stub)
    build_all "place placectl stub-engine"
    show_stub "Without libplace, the helpers inherit the host's CPU:"
    show_stub "With LD_PRELOAD=$BUILD_DIR/libplace.so PLACE_AUX_CPUS=auto:" \
        LD_PRELOAD="$BUILD_DIR/libplace.so" PLACE_AUX_CPUS=auto
    exit
    ;;
*) die "usage: $0 [onnx|llama|stub]" ;;
esac
if ! INSTALLED_PLACECTL=$(command -v placectl); then
    build_all "place placectl"
fi
export INSTALLED_PLACECTL
PYTHONPATH=$PYTHONPATH:$PWD/tests/engines exec python3 tests/bench/demo.py "${1:-onnx}"
