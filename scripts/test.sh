#!/usr/bin/env bash
# Builds and runs the tests. Arguments go to ctest, as in: scripts/test.sh -R preload
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages musl-tools libc6-i386 strace libjemalloc2 libomp-dev libclang-rt-dev openmpi-bin golang-go tmux gfortran
need_packages wrk hey apache2-utils
# These are large, and often come from outside Debian.
command -v node >/dev/null || need_packages nodejs
command -v javac >/dev/null || need_packages default-jdk-headless
command -v rustc >/dev/null || need_packages rustc
if [ -z "${NO_INSTALL:-}" ] && command -v apt-get >/dev/null; then
    PATH=$PATH:$(debian_prefix prometheus prometheus prometheus-node-exporter)/usr/bin
fi
build_all all
prepared
cd "$BUILD_DIR"
status=0
ctest -j "$(test_jobs)" --output-on-failure "$@" || status=$?
python3 -m skips Testing/Temporary/LastTest.log
exit "$status"
