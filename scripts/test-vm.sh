#!/usr/bin/env bash
# Usage: test-vm.sh [GLOB]. Runs tests/vm in emulated machines with SMT and NUMA. GLOB chooses cases,
# as smt_cpuset* does. VM_KERNEL names a kernel to boot in place of Debian's. HOLD_SECONDS, up to 300,
# is how long the ranks of one case must keep their cores.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[ "$(uname -m)" = x86_64 ] || die "the emulated machines run this machine's binaries, so it must be x86-64"
need_packages qemu-system-x86 busybox-static cpio
build_all "place placectl cuda vm-cases"

# The kernel is only unpacked: installing it would change how this machine boots.
unpack_kernel() {
    local package
    as_root apt-get update -qq
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
    [ -n "$package" ] || die "no linux-image-cloud-amd64 here; set VM_KERNEL to a bzImage"
    echo "Unpacking $package into $CACHE/kernel" >&2
    mkdir -p "$CACHE/kernel"
    cd "$CACHE/kernel"
    apt-get download -qq "$package"
    dpkg-deb --fsys-tarfile "$package"*.deb | tar -xO --wildcards './boot/vmlinuz-*' >image
    mv image vmlinuz
    rm ./*.deb
}

[ -n "${VM_KERNEL:-}" ] || [ -e "$CACHE/kernel/vmlinuz" ] || locked apt unpack_kernel
prepared
"$SHIELD" tests/vm/run.sh "$BUILD_DIR" "${VM_KERNEL:-$CACHE/kernel/vmlinuz}" "$@"
