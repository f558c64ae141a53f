#!/usr/bin/env bash
# Usage: test-recipes.sh [TEST]... Runs the recipes of docs/recipes.md in an emulated Debian with
# Docker, a kubelet, systemd and Slurm. It needs root, takes minutes, and is not part of CI.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=scripts/engines.sh
source scripts/engines.sh
# shellcheck source=scripts/release.sh
source scripts/release.sh

[ "$(uname -m)" = x86_64 ] || die "the emulated machine runs this machine's binaries, so it must be x86-64"
[ "$(id -u)" = 0 ] || die "making the emulated machine's disk needs root"
# Quoted, so that .ci/run does not install this line's packages.
need_packages qemu-system-x86 "mmdebstrap" e2fsprogs kmod busybox-static gcc musl-tools openssl python3

# The kernel is only unpacked: it finds an NVMe disk with no initramfs.
make_machine() {
    local root=$1/root package
    mkdir -p "$1"
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' | sort -u |
        mmdebstrap --variant=essential --include="${*:2}" --dpkgopt=force-unsafe-io bookworm "$root" -
    package=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
    (cd "$1" && apt-get download -qq "$package")
    dpkg-deb --fsys-tarfile "$1/$package"*.deb | tar -x --keep-directory-symlink -C "$root"
    depmod -b "$root" "${package#linux-image-}"
    mv "$root"/boot/vmlinuz-* "$1/vmlinuz"
    mkfs.ext4 -q -d "$root" "$1/disk" 4G
    rm -r "$root" "$1"/*.deb
}

machine=$CACHE/recipes
locked recipes install_once make_machine "$machine" systemd udev kmod dbus docker.io docker-compose \
    containernetworking-plugins iproute2 slurmd slurmctld slurm-client python3 libgomp1
need_engine onnx-old
PATH=$(conda_prefix kubernetes kubernetes-{server,client}=1.34 etcd=3.4)/bin:$PATH
scripts/container/build.sh x86_64

work=$BUILD_DIR/recipes
rm -rf "$work" && mkdir -p "$work/test"
python3 tests/recipes/images.py "$work/test" "$ONNX_OLD_PREFIX"
python3 tests/recipes/pod.py >"$work/test/pod.json"
cp -rL "$(command -v kubelet)" "$DIST"/{libplace-image.tar,image-x86_64/libplace} docs/recipes.md \
    tests/recipes/guest.py "$work/test"
mkfs.ext4 -q -d "$work/test" "$work/disk" 600M
prepared

run="mount /dev/nvme0n2 /mnt && python3 /mnt/guest.py -v $* >/dev/console 2>&1"
# tests/vm/run.sh says why it has one thread.
timeout 3600 qemu-system-x86_64 -accel tcg,thread=single -cpu Nehalem -smp 4 -m 4096 -nic none -nographic \
    -no-reboot -snapshot -kernel "$machine/vmlinuz" -device nvme,serial=0 \
    -drive "file=$machine/disk,format=raw,if=none,id=root" -device nvme-ns,drive=root \
    -drive "file=$work/disk,format=raw,if=none,id=test" -device nvme-ns,drive=test \
    -append "console=ttyS0 quiet no_timer_check panic=-1 root=/dev/nvme0n1 rootwait rw init=/lib/systemd/systemd systemd.run=\"sh -c '$run'\"" \
    </dev/null | stdbuf -oL tr -d '\r' | tee "$work/log"
grep -q '^OK$' "$work/log"
