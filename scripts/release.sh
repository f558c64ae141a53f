# shellcheck shell=bash disable=SC2034
# Sourced after common.sh by the scripts that build for other machines.
DIST=$BUILD_DIR-dist

# glibc_root ARCHITECTURE VERSION: installs that glibc once, and prints its root folder.
glibc_root() {
    [[ $1 =~ ^(x86_64|aarch64)$ ]] || die "the architecture is x86_64 or aarch64, not $1"
    local prefix
    prefix=$(conda_prefix "glibc-$2-$1" "sysroot_linux-${1#x86_}=$2") &&
        echo "$prefix/$1-conda-linux-gnu/sysroot"
}

# use_old_glibc ARCHITECTURE: sets OLD_GLIBC to the CMake options that build against glibc 2.28.
use_old_glibc() {
    local sysroot
    sysroot=$(glibc_root "$1" 2.28)
    need_packages gcc make cmake python3
    OLD_GLIBC=(-DCMAKE_SYSROOT="$sysroot"
        -DCMAKE_C_FLAGS="-B$sysroot/usr/lib64 -L$sysroot/usr/lib64 -L$sysroot/lib64")
    [ "$1" != "$(uname -m)" ] || return 0
    need_packages "gcc-${1/_/-}-linux-gnu"
    OLD_GLIBC+=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_C_COMPILER="$1-linux-gnu-gcc")
}
