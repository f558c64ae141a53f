#!/usr/bin/env bash
# The direction of includes, clang-format, clang-tidy, shellcheck and ruff, on the source and the tests.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages clang-format clang-tidy shellcheck python3-venv git libvulkan-dev ocl-icd-opencl-dev
build_all plan
if [ ! -x "$CACHE/ruff/bin/ruff" ]; then
    echo "Installing ruff into $CACHE/ruff" >&2
    python3 -m venv "$CACHE/ruff"
    "$CACHE/ruff/bin/pip" install -q 'ruff==0.14.*'
fi

files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

scripts/check-includes.sh
files '*.c' '*.h' '*.cc' '*.cu' | xargs -0 clang-format --dry-run -Werror
files '*.sh' '*.bash' .ci/run tests/vm/init | xargs -0 shellcheck -x
"$CACHE/ruff/bin/ruff" check -q
"$CACHE/ruff/bin/ruff" format -q --check
# Even with --quiet, clang-tidy counts the warnings that it left out of the system's headers.
{
    clang-tidy --quiet shim/ctl/trace/stalls.bpf.c -- -target bpf -I. -idirafter "/usr/include/$(cc -dumpmachine)"
    files '*.c' '*.cc' ':!*.bpf.c' | xargs -0 -P "$(nproc)" -n 4 clang-tidy --quiet -p "$BUILD_DIR"
} 2>&1 | { grep -v 'warnings\? generated' || true; }
echo "Lint is clean."
