#!/usr/bin/env bash
# Usage: run.sh BUILD KERNEL [GLOB]. Boots two emulated machines, with no network, and runs the cases in them.
set -euo pipefail
build=$1 kernel=$2 glob=${3:-}
[[ $glob =~ ^$|^smt|^numa ]] || { echo "$0: a case's name begins with smt or numa" >&2 && exit 2; }
root=$(mktemp -d)
trap 'rm -rf "$root" "$root.cpio" "$root.log"' EXIT

mkdir -p "$root"/{bin,proc,sys,dev,test}
cp "$(command -v busybox)" "$root/bin/"
install -m 755 "$(dirname "$0")/init" "$root/init"
cp "$build"/{vm-cases,openmp-program,placectl,libplace.so,libgenerated.so,stand-in/libcuda.so.1} \
    "$(dirname "$0")/ranks.py" "$root/test/"
# Debian's Python, with the few modules that ranks.py needs.
python=$(/usr/bin/python3 -IS -c 'import ctypes, os, sys
print(*{getattr(module, "__file__", "") for module in sys.modules.values()})')
read -ra python <<<"/usr/bin/python3 $python"
cp -L --parents -t "$root" "${python[@]}"
{ ldd "$build"/{vm-cases,openmp-program,placectl,libplace.so} "$root/bin/busybox" "${python[@]}" 2>/dev/null || true; } |
    grep -o '/[^ ]* (0x' | cut -d' ' -f1 | sort -u | xargs cp -L --parents -t "$root"
(cd "$root" && find . | cpio --quiet -o -H newc) >"$root.cpio"

# Linux finds no SMT siblings in qemu's default CPU, which claims to be an old AMD. With a thread
# for each CPU, qemu 7.2 can hang a kernel that patches its own code, as it does for the first quota.
boot() {
    local prefix=$1
    shift
    [[ -z $glob || $glob == "$prefix"* ]] || return 0
    timeout 400 qemu-system-x86_64 -accel tcg,thread=single -cpu qemu64,vendor=GenuineIntel -m 512 \
        -nic none -nographic -no-reboot "$@" \
        -kernel "$kernel" -initrd "$root.cpio" \
        -append "console=ttyS0 loglevel=1 panic=-1 no_timer_check PREFIX=${glob:-$prefix} HOLD_SECONDS=${HOLD_SECONDS:-2}" </dev/null |
        tr -d '\r' | sed -n "s/.*\(${prefix}_[a-z_]*: \)/\1/; /^${prefix}_/,\$p" | tee "$root.log"
    grep -Eq '^[1-9][0-9]* passed, 0 failed, 0 skipped' "$root.log"
}

status=0
boot smt -smp 16,cores=8,threads=2 || status=1
boot numa -smp 16,sockets=2,cores=4,threads=2 \
    -object memory-backend-ram,id=m0,size=256M -numa node,nodeid=0,cpus=0-7,memdev=m0 \
    -object memory-backend-ram,id=m1,size=256M -numa node,nodeid=1,cpus=8-15,memdev=m1 || status=1
exit $status
