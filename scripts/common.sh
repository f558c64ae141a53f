# shellcheck shell=bash
# Sourced by the other scripts: the checkout as working directory, packages, builds and caches.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export BUILD_DIR=${BUILD_DIR:-$PWD/build}
export PYTHONPATH=$PWD/tests PYTHONDONTWRITEBYTECODE=1
CACHE=${LIBPLACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/libplace}
# shellcheck disable=SC2034
SHIELD=$PWD/tests/shield.py

die() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# locked NAME COMMAND...: scripts that run side by side take turns at what they share.
locked() {
    mkdir -p "$CACHE/locks"
    (flock 9 && "${@:2}" 9>&-) 9>"$CACHE/locks/$1"
}

# Before this a test script installs and builds, and after it, it tests. .ci/run does the first part
# of all scripts side by side.
prepared() {
    [ -z "${PREPARE_ONLY:-}" ] || exit 0
}

# How many tests run at a time. They would find each other where tests/shield.py has no namespaces.
test_jobs() {
    unshare --net --pid --fork --mount-proc true 2>/dev/null && echo 3 || echo 1
}

# side_by_side FUNCTION NAME...: calls it with each name, and prints each one's output in one piece.
side_by_side() {
    local folder name jobs running=0 failed=
    folder=$(mktemp -d)
    jobs=$(test_jobs)
    for name in "${@:2}"; do
        ((++running <= jobs)) || wait -n || true
        {
            ("$1" "$name") >"$folder/$name" 2>&1 &
            ! wait $! || touch "$folder/$name.passed"
            flock "$folder" cat "$folder/$name"
        } &
    done
    wait
    for name in "${@:2}"; do
        [ -e "$folder/$name.passed" ] || failed+=" $name"
    done
    rm -r "$folder"
    [ -z "$failed" ] || die "failed:$failed"
}

install_missing() {
    local missing
    mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) <(dpkg-query -W \
        -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing missing packages: ${missing[*]}" >&2
    as_root apt-get update -qq >&2 || echo "apt-get update failed; trying the lists at hand" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

# Installs the Debian packages that are missing. Elsewhere, or with NO_INSTALL set, it names them and
# goes on.
need_packages() {
    if [ -n "${NO_INSTALL:-}" ] || ! command -v apt-get >/dev/null; then
        echo "This needs your system's equivalents of the Debian packages: $*" >&2
        return
    fi
    # .ci/run names every script's packages, so that none is upgraded while another script uses it.
    # shellcheck disable=SC2086
    locked apt install_missing "$@" ${ALL_PACKAGES:-}
}

# build FOLDER TARGETS [CMAKE OPTION]...
build() {
    local folder=$1 targets
    read -ra targets <<<"$2"
    shift 2
    echo "Building in $folder" >&2
    mkdir -p "$folder"
    flock "$folder" cmake -S . -B "$folder" -DPLACE_WERROR="${CI:-OFF}" "$@" >/dev/null
    # Ninja prints the compiler's errors on standard output.
    local log
    log=$(flock "$folder" cmake --build "$folder" -j "$(nproc)" --target "${targets[@]}") ||
        die "the build failed: $(tail -n 60 <<<"$log")"
}

# build_all TARGETS: in the usual folder, with the tests configured.
build_all() {
    need_packages gcc g++ make cmake pkg-config check python3 clang libbpf-dev
    build "$BUILD_DIR" "$1" -DBUILD_TESTING=ON
}

# install_once INSTALLER PREFIX PACKAGE...
install_once() {
    local installer=$1 prefix=$2
    shift 2
    [ ! -e "$prefix/.complete" ] || return 0
    echo "Installing $* into $prefix" >&2
    rm -rf "$prefix"
    "$installer" "$prefix" "$@" >&2 || die "could not install: $*"
    touch "$prefix/.complete"
}

# keep_installed INSTALLER PREFIX PACKAGE...: as install_once, but a list of packages that has changed
# is installed into the prefix as it stands, since a program may be running from it.
keep_installed() {
    local installer=$1 prefix=$2
    shift 2
    if [ ! -e "$prefix/.complete" ]; then
        install_once "$installer" "$prefix" "$@"
    elif [ "$(<"$prefix/.complete")" != "$*" ]; then
        echo "Adding what is missing of $* to $prefix" >&2
        "$installer" "$prefix" "$@" >&2 || die "could not install: $*"
    fi
    echo "$*" >"$prefix/.complete"
}

conda_install() {
    local tool action=create
    [ ! -d "$1/conda-meta" ] || action=install
    tool=$(command -v micromamba mamba conda | head -n 1) || true
    [ -n "$tool" ] || die "installing ${*:2} needs micromamba, mamba or conda"
    locked conda "$tool" "$action" -y -q -p "$1" --override-channels -c conda-forge "${@:2}"
}

make_venv() {
    need_packages python3-venv
    [ -e "$1/bin/pip" ] || python3 -m venv "$1"
}

pip_install() {
    make_venv "$1" && "$1/bin/pip" install -q "${@:2}"
}

debian_unpack() {
    as_root apt-get update -qq
    mkdir -p "$1"
    (cd "$1" && apt-get download -qq "${@:2}" && printf '%s\0' ./*.deb | xargs -0 -I{} dpkg -x {} . && rm ./*.deb)
}

# conda_prefix NAME PACKAGE...: installs from conda-forge once, and prints the prefix.
conda_prefix() {
    locked "prefix-$1" keep_installed conda_install "$CACHE/$1" "${@:2}" && echo "$CACHE/$1"
}

# python_prefix NAME REQUIREMENT...: the same with pip, into a virtual environment.
python_prefix() {
    locked "prefix-$1" keep_installed pip_install "$CACHE/$1" "${@:2}" && echo "$CACHE/$1"
}

# debian_prefix NAME PACKAGE...: only unpacks, for what would start a server if it were installed.
debian_prefix() {
    locked apt install_once debian_unpack "$CACHE/$1" "${@:2}" && echo "$CACHE/$1"
}

# hub_model REPOSITORY FILE...: downloads from Hugging Face once, and prints the folder.
hub_model() {
    local repository=$1 folder=$CACHE/models/${1##*/} file
    shift
    need_packages curl ca-certificates
    mkdir -p "$folder"
    for file; do
        [ ! -e "$folder/${file##*/}" ] || continue
        echo "Downloading $repository/$file into $folder" >&2
        curl -fsSL --retry 3 -o "$folder/.part$BASHPID" \
            "${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/$file" ||
            die "could not download $repository/$file"
        mv "$folder/.part$BASHPID" "$folder/${file##*/}"
    done
    echo "$folder"
}
