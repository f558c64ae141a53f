#!/usr/bin/env bash
# Usage: test-ship.sh [--all]. Builds and tests the wheel, the image and the Kubernetes manifests.
# --all adds what takes minutes: aarch64, pipx, uv, and pip's own builds from the sdist and a git URL,
# and the demo with the image's files.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/release.sh
source scripts/release.sh

need_packages openssl python3-venv musl-tools util-linux busybox-static
architectures=(x86_64) shield=("$SHIELD")
if [ "${1:-}" = --all ]; then
    architectures=(x86_64 aarch64) shield=() # the installers download
    need_packages git "qemu-user-static" # quoted, so that .ci/run does not install it
    INSTALLERS=$(python_prefix installers pipx uv)/bin
    GLIBC_2_28_AARCH64=$(glibc_root aarch64 2.28)
    export INSTALLERS GLIBC_2_28_AARCH64
fi
PATH=$(conda_prefix kubernetes kubernetes-{server,client}=1.34 etcd=3.4)/bin:$PATH
GLIBC_2_17=$(glibc_root x86_64 2.17)
GLIBC_2_28=$(glibc_root x86_64 2.28)
export GLIBC_2_17 GLIBC_2_28
build_all stub-engine

# .ci/run comes here twice.
built_from=$({ git rev-parse HEAD && git diff HEAD && echo "${architectures[*]}"; } | cksum)
if [ "$(cat "$DIST/built-from" 2>/dev/null)" != "$built_from" ]; then
    scripts/python/build.sh "${architectures[@]}"
    scripts/container/build.sh "${architectures[@]}"
    echo "$built_from" >"$DIST/built-from"
fi
prepared
if [ "${1:-}" = --all ]; then
    PATH=$DIST/image-x86_64/libplace:$PATH scripts/demo.sh
fi
cd tests/ship
"${shield[@]}" python3 -m unittest -v
