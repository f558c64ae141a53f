#!/usr/bin/env bash
# Checks and measures libplace on this machine's GPU, in at most 8 minutes, and writes one report that
# can be pasted into a bug. It needs gcc, g++, CMake and nvcc, uses no network, and installs nothing.
# With no GPU, it runs the same steps on the stub and on the CPU.
#
#   PYTHON     the interpreter whose frameworks are tried (python3)
#   ROUNDS     paired rounds for each figure (5; 2 with no GPU)
#   CPU_SCENES 1 or 0, to run the CPU scenes or not (they run with 8 cores or more)
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/gpu/checks.sh
source tests/gpu/checks.sh
# shellcheck source=tests/gpu/figures.sh
source tests/gpu/figures.sh

for tool in cc c++ cmake nvcc; do
    command -v $tool >/dev/null || die "nothing was checked: $tool is not on the PATH"
done
BUILD_DIR=$BUILD_DIR-gpu # a folder of its own, since it leaves out the unit tests
build "$BUILD_DIR" "place placectl stub-engine cuda-engines" -DPLACE_UNIT_TESTS=OFF
prepared

unset "${!PLACE_@}" LD_PRELOAD
PYTHON=${PYTHON:-python3} placectl=$BUILD_DIR/placectl report=$BUILD_DIR/report.txt
gpus=$(timeout 20 nvidia-smi -L 2>/dev/null | sed -n 's/^\(GPU .*\) (UUID.*/\1/p') || true
cores=$("$placectl" plan --json | grep -o '"core": *[0-9]*' | sort -u | wc -l) || true
ROUNDS=${ROUNDS:-$([ -n "$gpus" ] && echo 5 || echo 2)}
CPU_SCENES=${CPU_SCENES:-$((cores >= 8))}

describe_machine() {
    echo "$("$placectl" --version), $(git describe --always --dirty 2>/dev/null || echo 'no commit')"
    echo "$(uname -srm), $(getconf GNU_LIBC_VERSION)"
    echo "$(nproc) CPUs in $cores cores:$(sed -n 's/^model name.*://p' /proc/cpuinfo | head -n 1)"
    echo "${gpus:-No NVIDIA GPU}"
    [ -z "$gpus" ] || echo "Driver $(nvidia-smi --query-gpu=driver_version --format=csv,noheader | head -n 1)"
    nvcc --version | grep release
    printf '\n%s\n' "$("$placectl" plan 2>&1)"
}

# Each part has a time by which it must end, so that a slow one cannot crowd out the later ones.
{
    describe_machine
    printf '\n== Launches, roles and outputs\n'
    deadline=200 run_checks
    printf '\n== A launch-bound decoder, with libplace on and off\n'
    deadline=$((CPU_SCENES ? 340 : 460)) measure_decoder
    printf '\n== The CPU scenes at full size\n'
    deadline=465 measure_cpu_scenes
    printf '\nIt took %d s.\n' "$SECONDS"
} 2>&1 | tee "$report"
echo "The report is in $report."
! grep -q '^FAILED' "$report" || die "$(grep -c '^FAILED' "$report") checks failed"
