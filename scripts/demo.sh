#!/usr/bin/env bash
# Builds, then runs the stub engine without and with libplace.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

build_all "place placectl stub-engine"

show() {
    echo
    echo "$1"
    shift
    timeout 60 env "$@" "$BUILD_DIR/stub-engine" --tokens 1000 | sed 's/^/  /'
}

show "Without libplace, the helpers inherit the host's CPU:"
show "With LD_PRELOAD=$BUILD_DIR/libplace.so PLACE_AUX_CPUS=auto:" \
    LD_PRELOAD="$BUILD_DIR/libplace.so" PLACE_AUX_CPUS=auto
