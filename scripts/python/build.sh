#!/usr/bin/env bash
# Usage: build.sh [x86_64|aarch64]... Builds the sdist, and from it a manylinux_2_28 wheel for each
# architecture, into build-dist.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../common.sh"
# shellcheck source=scripts/release.sh
source scripts/release.sh

tools=$(python_prefix packaging 'build==1.*' 'scikit-build-core==1.*' 'auditwheel==6.*')/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
package() {
    "$tools/python" -m build --no-isolation --outdir "$work/dist" "$@" >"$work/log" 2>&1 ||
        die "the build failed: $(tail -n 60 "$work/log")"
}

package --sdist scripts/python
tar -xf "$work"/dist/*.tar.gz -C "$work" --one-top-level=source --strip-components=1
for architecture in "${@:-$(uname -m)}"; do
    use_old_glibc "$architecture"
    _PYTHON_HOST_PLATFORM=manylinux_2_28_$architecture CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
        package --wheel "$work/source" "${OLD_GLIBC[@]/#/-Ccmake.args=}"
    "$tools/auditwheel" show "$work"/dist/*"$architecture.whl" | tee "$work/log"
    grep -Eq "\"manylinux_2_([0-9]|1[0-9]|2[0-8])_$architecture\"" "$work/log" ||
        die "the wheel needs more than manylinux_2_28 has"
done
mkdir -p "$DIST"
rm -f "$DIST"/libplace-*.{whl,tar.gz}
cp -v "$work"/dist/* "$DIST"
