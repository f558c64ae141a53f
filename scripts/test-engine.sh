#!/usr/bin/env bash
# Usage: test-engine.sh [NAME]... Runs tests/engines/test_NAME.py, or all of them, after installing
# the real engines that they run.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/engines.sh

mapfile -t all < <(basename -s .py tests/engines/test_*.py | cut -d_ -f2-)
[ $# -gt 0 ] || set -- "${all[@]}"
for name; do
    [ -e "tests/engines/test_$name.py" ] || die "no test '$name': expected one of ${all[*]}"
    case $name in
    llama | ollama | pytorch) need_engine "$name" ;;
    generated | siblings) need_engine torch ;;
    manual)
        need_packages wrk
        need_engine torch
        ;;
    width) for engine in torch pytorch wheels; do need_engine $engine; done ;;
    differential | pod | advice) for engine in torch xla pools; do need_engine $engine; done ;&
    *) for engine in pytorch wheels onnx-old; do need_engine $engine; done ;;
    esac
done
build_all "place place-random placectl large-node"
prepared
cd tests/engines
run_file() {
    "$SHIELD" python3 -m unittest -v "test_$1"
}
side_by_side run_file "$@"
"$SHIELD" python3 -m alone -v "${@/#/test_}"
