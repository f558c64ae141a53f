#!/usr/bin/env bash
# Usage: build.sh [x86_64|aarch64]... Builds build-dist/libplace-image.tar, with no daemon and no
# base image.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=scripts/release.sh
source scripts/release.sh

trees=()
for architecture in "${@:-$(uname -m)}"; do
    use_old_glibc "$architecture"
    build "$DIST/cmake-$architecture" all -DPLACE_IMAGE=ON "${OLD_GLIBC[@]}"
    trees+=("$DIST/image-$architecture")
    rm -rf "${trees[-1]}"
    cmake --install "$DIST/cmake-$architecture" --strip --prefix "${trees[-1]}" >/dev/null
done
python3 scripts/container/pack.py "$DIST/libplace-image.tar" "${trees[@]}"
du -h "$DIST/libplace-image.tar"
