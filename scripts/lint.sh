#!/usr/bin/env bash
# The direction of includes, clang-format, clang-tidy, shellcheck, ruff and mypy.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_packages clang-format clang-tidy shellcheck git libvulkan-dev ocl-icd-opencl-dev
build_all plan
ruff=$(python_prefix ruff 'ruff==0.14.*')/bin/ruff

files() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

scripts/check-includes.sh
files '*.c' '*.h' '*.cc' '*.cu' | xargs -0 clang-format --dry-run -Werror
files '*.sh' '*.bash' .ci/run tests/vm/init | xargs -0 shellcheck -x
"$ruff" check -q
"$ruff" format -q --check
mapfile -d '' typed < <(files '*.py' ':!tests')
[ ${#typed[@]} = 0 ] ||
    "$(python_prefix mypy 'mypy==1.*')/bin/mypy" --strict --ignore-missing-imports "${typed[@]}"
# Even with --quiet, clang-tidy counts the warnings that it left out of the system's headers.
{
    clang-tidy --quiet shim/ctl/trace/stalls.bpf.c -- -target bpf -I. -idirafter "/usr/include/$(cc -dumpmachine)"
    files '*.c' '*.cc' ':!*.bpf.c' | xargs -0 -P "$(nproc)" -n 4 clang-tidy --quiet -p "$BUILD_DIR"
} 2>&1 | { grep -v 'warnings\? generated' || true; }
echo "Lint is clean."
