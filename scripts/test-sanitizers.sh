#!/usr/bin/env bash
# The stress tests under ThreadSanitizer and AddressSanitizer, and each fuzzer on its corpus. With
# FUZZ_SECONDS they go on to fuzz for that long; an input that fails belongs in tests/fuzz/corpus.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages gcc make cmake python3 clang libclang-rt-dev
for sanitizer in thread address,undefined; do
    build "$BUILD_DIR-${sanitizer%,*}" "place preload-stress plugin-a" -DPLACE_PRELOAD_TESTS_ONLY=ON \
        -DPLACE_SANITIZE=$sanitizer
done
folder=$BUILD_DIR-fuzz
build "$folder" "fuzz-capture fuzz-settings fuzz-files" -DPLACE_PRELOAD_TESTS_ONLY=ON \
    -DCMAKE_C_COMPILER=clang -DPLACE_SANITIZE=fuzzer-no-link,address,undefined
prepared

# The tests leak on purpose. Old sanitizers cannot start under a new kernel's address randomisation.
for sanitizer in thread address; do
    ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 \
        "$SHIELD" setarch -R "$BUILD_DIR-$sanitizer/preload-stress"
done

mkdir -p "$folder"/found/{capture,settings,files}
echo 'int f(void) { return 1; }' | cc -shared -xc - -o "$folder/found/files/elf"
limit=${FUZZ_SECONDS:+-max_total_time=$FUZZ_SECONDS}
for name in capture settings files; do
    setarch -R "$folder/fuzz-$name" -timeout=60 "${limit:--runs=0}" -artifact_prefix="$folder/" \
        "$folder/found/$name" "tests/fuzz/corpus/$name" fixtures >"$folder/$name.log" 2>&1 ||
        die "fuzz-$name failed: $(tail -n 40 "$folder/$name.log")"
    echo "fuzz-$name: $(tail -n 1 "$folder/$name.log")"
done
