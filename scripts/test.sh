#!/usr/bin/env bash
# Builds and runs the tests. Arguments go to ctest, as in: scripts/test.sh -R preload
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages libjemalloc2 libomp-dev libclang-rt-dev openmpi-bin golang-go
build_all all
cd "$BUILD_DIR"
status=0
ctest --output-on-failure "$@" || status=$?
if skipped=$(grep -E -A1 ': skipped \(|\.\.\. skipped' Testing/Temporary/LastTest.log); then
    printf '\nSkipped on this machine:\n%s\n' "$skipped"
fi
exit "$status"
