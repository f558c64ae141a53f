#!/usr/bin/env bash
# Builds and runs the tests. Arguments go to ctest, as in: scripts/test.sh -R preload
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages libjemalloc2 libomp-dev libclang-rt-dev openmpi-bin golang-go tmux gfortran
if [ -z "${NO_INSTALL:-}" ] && command -v apt-get >/dev/null; then
    PATH=$PATH:$(debian_prefix prometheus prometheus prometheus-node-exporter)/usr/bin
fi
build_all all
prepared
cd "$BUILD_DIR"
status=0
ctest -j "$(test_jobs)" --output-on-failure "$@" || status=$?
# The C runner gives its reason on the next line, and unittest on the same one.
skipped=$(sed -n '/: skipped (/{N;p}; /\.\.\. skipped/p' Testing/Temporary/LastTest.log)
[ -z "$skipped" ] || printf '\nSkipped on this machine:\n%s\n' "$skipped"
exit "$status"
