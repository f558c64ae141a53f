# shellcheck shell=bash disable=SC2154
# The checks of scripts/gpu-check.sh, which sets `placectl`, `gpus` and `deadline`.

# in_time COMMAND...: ends the command at the deadline, with the status 124.
in_time() {
    ((deadline > SECONDS)) || return 124
    timeout -k 5 $((deadline - SECONDS)) "$@"
}

# verdict NAME STATUS WORDS. A status of 77 is a skip, and so is running out of time before a start.
verdict() {
    case $2 in
    0) echo "passed   $1: $3" ;;
    77) echo "skipped  $1: $3" ;;
    *) echo "FAILED   $1 (status $2): $3" ;;
    esac
}

# Prints a line for each thread, with its role, the reason for that, and its site.
list_threads() {
    "$placectl" status --json "$1" | tr -d '\n' | tr '{' '\n' |
        sed -n 's/.*"role": *"\([a-z]*\)".*"why": *"\([^"]*\)".*"site": *"\([^"]*\)".*/\1|\2|\3/p'
}

# check_roles NAME PID: a thread is a host for its launches, and the driver's own threads are helpers.
check_roles() {
    local threads status=1 end=$((SECONDS + 5))
    while ((status && SECONDS < end)); do
        sleep 0.3
        threads=$(list_threads "$2" 2>&1) || true
        if grep -q '^host|[^|]*launches' <<<"$threads" && grep -q '^helper|[^|]*|libcuda\.so' <<<"$threads" &&
            ! grep -q '^worker|[^|]*|libcuda\.so' <<<"$threads"; then
            status=0
        fi
    done
    verdict "$1" $status "launches are seen, and the roles are right"
    ((!status)) || "$placectl" status "$2" || true
}

# check_program NAME COMMAND...: runs it without the library, and then under placectl run.
check_program() {
    local name=$1 plain placed status=0 folder input engine
    shift
    ((deadline > SECONDS + 15)) || { verdict "$name" 77 "no time was left" && return; }
    plain=$(in_time "$@" 2>&1 </dev/null) || status=$?
    if ((status)); then # a framework that fails by itself says nothing of libplace
        verdict "$name" 77 "$(tail -n 1 <<<"${plain:-it ran out of time}")"
        return
    fi
    folder=$(mktemp -d)
    mkfifo "$folder/input"
    timeout -k 5 $((deadline - SECONDS + 15)) "$placectl" run -- "$@" --forever <"$folder/input" >"$folder/output" 2>&1 &
    engine=$!
    exec {input}>"$folder/input"
    while ! grep -qsx ready "$folder/output" && kill -0 $engine 2>/dev/null; do sleep 0.1; done
    if grep -qx 'device cpu' <<<"$plain"; then
        verdict "$name" 77 "launches, since it computes on the CPU here"
    else
        check_roles "$name" $engine
    fi
    exec {input}>&-
    wait $engine || status=$?
    placed=$(<"$folder/output")
    rm -r "$folder"
    grep -qxF "$(grep ^checksum <<<"$plain" || echo 'no checksum')" <<<"$placed" || status=1
    verdict "$name" $status "the output is the same"
    ((!status)) || printf '%s\n' "$plain" "$placed" | tail -n 20
}

run_checks() {
    local route kind name short=(--tokens 100 --warmup-ms 100)
    for route in runtime graph; do
        for kind in static shared; do
            if [ -n "$gpus" ]; then
                check_program "CUDA, $kind, $route" "$BUILD_DIR/cuda-engine-$kind" --route $route "${short[@]}"
            else
                verdict "CUDA, $kind, $route" 77 "there is no NVIDIA GPU"
            fi
        done
        [ -n "$gpus" ] || check_program "stub, $route" "$BUILD_DIR/stub-engine" --route $route "${short[@]}"
    done
    command -v "$PYTHON" >/dev/null || { verdict frameworks 77 "$PYTHON is not installed" && return; }
    for name in $("$PYTHON" tests/gpu/decoders.py); do
        HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 check_program "$name" "$PYTHON" tests/gpu/decoders.py "$name"
    done
}
