#!/usr/bin/env bash
# Installs from a clone and from the .deb, outside the checkout, and runs the main job from each.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages git file dpkg-dev man-db musl-tools
build_all stub-engine
work=$CACHE/install-$(pwd | cksum | cut -d' ' -f1)

# The clone and its build are removed, so that nothing installed can lean on them.
install_head() {
    rm -rf "$work"
    git clone -q "file://$PWD" "$work/clone"
    cmake -S "$work/clone" -B "$work/build" -DBUILD_TESTING=OFF >/dev/null
    cmake --build "$work/build" -j "$(nproc)" >/dev/null
    cmake --install "$work/build" --prefix "$work/prefix" >/dev/null
    (cd "$work/build" && cpack -B "$work/package" >/dev/null)
    rm -rf "$work/clone" "$work/build"
    git rev-parse HEAD >"$work/commit"
}

[ "$(cat "$work/commit" 2>/dev/null)" = "$(git rev-parse HEAD)" ] || install_head
prepared
installed=
trap '[ -z "$installed" ] || as_root dpkg --purge libplace >/dev/null; rm -rf "$work"' EXIT

# On a busy machine libplace may have taken a move back by the time that the stub lists its threads.
check() {
    local prefix=$1
    python3 tests/programs/foreign.py "$prefix/bin/placectl"
    for _ in {1..30}; do
        (cd / && PLACE_HOST_CPUS=off timeout 60 "$prefix/bin/placectl" run -- "$BUILD_DIR/stub-engine") |
            awk '$3 == "host" { host = $5 } $3 == "helper" || $3 == "driver" { n++; moved += $5 != host }
                 END { exit !(n == 5 && moved == 5) }' && echo "The main job runs from $prefix." && return
    done
    die "the helpers were not moved, under $prefix"
}

check "$work/prefix"
for page in man1/placectl.1 man7/libplace.7; do
    [ -z "$(man --warnings -l "$work/prefix/share/man/$page" 2>&1 >/dev/null)" ] || die "$page does not render"
    dpkg -c "$work"/package/*.deb | grep "usr/share/man/$page" >/dev/null || die "the package lacks $page"
done
for file in doc/libplace/docs/commands.md bash-completion/completions/placectl zsh/vendor-completions/_placectl; do
    dpkg -c "$work"/package/*.deb | grep "usr/share/$file" >/dev/null || die "the package lacks $file"
done

! dpkg -s libplace >/dev/null 2>&1 || die "the package libplace is installed already; not replacing it"
installed=yes
as_root dpkg -i "$work"/package/*.deb >/dev/null
check /usr
