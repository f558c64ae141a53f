#!/usr/bin/env bash
# The stress tests under ThreadSanitizer and AddressSanitizer, then each fuzzer for FUZZ_SECONDS.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages gcc make cmake clang libclang-rt-dev

for sanitizer in thread address,undefined; do
    folder=$BUILD_DIR-${sanitizer%,*}
    build "$folder" "place preload-stress plugin-a" -DPLACE_PRELOAD_TESTS_ONLY=ON -DPLACE_SANITIZE=$sanitizer
    # The tests leak on purpose. Old sanitizers cannot start under a new kernel's address randomisation.
    ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 \
        setarch -R "$folder/preload-stress"
done

folder=$BUILD_DIR-fuzz
build "$folder" "fuzz-capture fuzz-settings fuzz-files" -DPLACE_PRELOAD_TESTS_ONLY=ON \
    -DCMAKE_C_COMPILER=clang -DPLACE_SANITIZE=fuzzer-no-link,address,undefined
mkdir -p "$folder"/corpus/{capture,settings,files}
for machine in fixtures/*/machine.txt; do
    cp "$machine" "$folder/corpus/capture/$(basename "$(dirname "$machine")")"
done
printf '%s\n' PLACE_AUX_CPUS=1,4-7 PLACE_RULES='heavy:name=a[0-9]*' PLACE_PROCESS=a1 PLACE_REPLICA=auto \
    SLURM_LOCALID=1 SLURM_NODEID=2 'SLURM_STEP_TASKS_PER_NODE=2(x3),1' >"$folder/corpus/settings/seed"
cat /proc/interrupts >"$folder/corpus/files/interrupts"
cat /proc/self/stat >"$folder/corpus/files/stat"
echo 'int f(void) { return 1; }' | cc -shared -xc - -o "$folder/corpus/files/elf"
for name in capture settings files; do
    setarch -R "$folder/fuzz-$name" -seed=1 -timeout=20 -max_total_time="${FUZZ_SECONDS:-20}" \
        -artifact_prefix="$folder/" "$folder/corpus/$name" >"$folder/$name.log" 2>&1 ||
        die "fuzz-$name failed: $(tail -n 40 "$folder/$name.log")"
    echo "fuzz-$name: $(tail -n 1 "$folder/$name.log")"
done
