# shellcheck shell=bash disable=SC2154
# The measurements of scripts/gpu-check.sh. They are figures for the report, and fail only if they
# cannot be taken.

# compare NAME COMMAND...: placectl ab, after the words in the array `before`. It takes only figures
# above 0, so 1 is added to the preemptions.
compare() {
    local name=$1 output status=0
    local metrics=(--metric 'decode ([0-9.]+) tok/s' --metric 'p99 ([0-9.]+) ms' --lower-is-better)
    shift
    [ ! -e /proc/self/schedstat ] || metrics+=(--metric 'preemptions plus 1: ([0-9]+)' --lower-is-better)
    # shellcheck disable=SC2016
    output=$(in_time "${before[@]}" "$placectl" ab --rounds "$ROUNDS" "${metrics[@]}" -- bash -o pipefail -c \
        '"$@" | awk '\''/^preemptions/ { $0 = "preemptions plus 1: " $2 + 1 } 1'\' bash "$@" 2>&1) || status=$?
    case $status in
    0) printf '\n%s\n%s\n' "$name" "$(sed '/^Verdict/q' <<<"$output")" ;;
    124) verdict "$name" 77 "no time was left" ;;
    *) verdict "$name" $status "$output" ;;
    esac
}

# Prints a new child of our own cgroup, which has a quota of this many hundredths of a CPU.
make_quota() {
    local group
    group=$(sed -n 's/^[0-9]*:\(\([a-z_]*,\)*cpu\(,[a-z_]*\)*\):/\1/p' /proc/self/cgroup)
    group=/sys/fs/cgroup/${group:-$(sed -n 's/^0:://p' /proc/self/cgroup)}/libplace-check-$$
    mkdir "$group" || return
    if [ -e "$group/cpu.max" ]; then
        echo "${1}000 100000" >"$group/cpu.max"
    else
        [ -e "$group/cpu.stat" ] && echo "${1}000" >"$group/cpu.cfs_quota_us"
    fi || { rmdir "$group" && return 1; }
    echo "$group"
}

measure_decoder() {
    local engine=("$BUILD_DIR/cuda-engine-static" --tokens 400 --warmup-ms 300) before=() group
    if [ -z "$gpus" ]; then
        echo "There is no GPU, so these are the stub's figures."
        engine=("$BUILD_DIR/stub-engine" --tokens 50 --warmup-ms 250)
    fi
    [ -e /proc/self/schedstat ] || verdict preemptions 77 "this kernel does not count them, so auto moves no thread"
    compare "Pinned, as in the original reports" "${engine[@]}"
    engine+=(--host-cpu -1)
    compare "Unpinned" "${engine[@]}"
    compare "Beside busy helpers" "${engine[@]}" --busy "$(nproc)"
    # shellcheck disable=SC2016
    compare "Beside a second engine" sh -c '"$@" >/dev/null & "$@" && wait $!' sh "${engine[@]}"
    if ! group=$(make_quota 120 2>/dev/null); then
        verdict "Under a quota" 77 "no cgroup with a CPU quota can be made here"
        return
    fi
    # shellcheck disable=SC2016
    before=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")
    compare "Under a quota of 1.2 CPUs, with a busy helper" "${engine[@]}" --busy 1
    rmdir "$group" 2>/dev/null || { sleep 3 && rmdir "$group"; }
}

# The benchmark finds an engine's Python by a prefix, so it is given one that leads to ours.
measure_cpu_scenes() {
    local row prefix=$BUILD_DIR/python status=0
    ((CPU_SCENES)) || { verdict "CPU scenes" 77 "they need 8 cores" && return; }
    "$PYTHON" -c 'import numpy, threadpoolctl' 2>/dev/null && row=numpy ||
        { "$PYTHON" -c 'import numpy, torch' 2>/dev/null && row=pytorch; } ||
        { verdict "CPU scenes" 77 "they need numpy, with threadpoolctl or PyTorch" && return; }
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
        { verdict "CPU scenes" 77 "they need Python 3.10" && return; }
    mkdir -p "$prefix/bin"
    printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$(command -v "$PYTHON")" >"$prefix/bin/python"
    chmod +x "$prefix/bin/python"
    WHEELS_PREFIX=$prefix TORCH_PREFIX=$prefix PYTHONPATH=$PYTHONPATH:$PWD/tests/engines \
        in_time "$PYTHON" tests/bench/bench.py --rounds $((ROUNDS < 3 ? ROUNDS : 3)) "$row" \
        machine-quarter machine-load-{10,40,70} || status=$?
    ((status != 124)) || verdict "The other CPU scenes" 77 "no time was left"
}
