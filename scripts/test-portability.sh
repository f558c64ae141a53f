#!/usr/bin/env bash
# The hook tests on glibc 2.28, and on aarch64 under qemu-user.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages gcc make cmake python3 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user

# The programs name the old loader and C library, so they run on them too.
sysroot=$(conda_prefix sysroot sysroot_linux-64=2.28)/x86_64-conda-linux-gnu/sysroot
search="-B$sysroot/usr/lib64 -L$sysroot/usr/lib64 -L$sysroot/lib64"
old_runtime="-Wl,--dynamic-linker=$sysroot/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$sysroot/lib64"
# The compiler's own libgcc_s may need a newer C library.
gcc_runtime=$(conda_prefix libgcc libgcc)/lib
build "$BUILD_DIR-glibc-2.28" all -DPLACE_PRELOAD_TESTS_ONLY=ON -DCMAKE_SYSROOT="$sysroot" \
    -DCMAKE_C_FLAGS="$search -L$gcc_runtime" -DCMAKE_EXE_LINKER_FLAGS="$old_runtime,-rpath,$gcc_runtime"
build "$BUILD_DIR-aarch64" all -DPLACE_PRELOAD_TESTS_ONLY=ON -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64
prepared

options=(-j "$(test_jobs)" --output-on-failure --no-tests=error)
# What is left out is about load and time, in which the C library has no part.
(cd "$BUILD_DIR-glibc-2.28" &&
    ctest "${options[@]}" -L 'hooks|native' -E 'preload-(heavy|light|teams)$')
cd "$BUILD_DIR-aarch64"
QEMU_LD_PREFIX=/usr/aarch64-linux-gnu TEST_EMULATOR=qemu-aarch64 ctest "${options[@]}" -L hooks
