# shellcheck shell=bash
# Sourced by the other scripts: the checkout as working directory, packages, builds and caches.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export BUILD_DIR=${BUILD_DIR:-$PWD/build}
export PYTHONPATH=$PWD/tests PYTHONDONTWRITEBYTECODE=1
CACHE=${LIBPLACE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/libplace}

die() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages that are missing. Elsewhere, or with NO_INSTALL set, it names them and
# goes on.
need_packages() {
    local package missing=()
    if [ -n "${NO_INSTALL:-}" ] || ! command -v apt-get >/dev/null; then
        echo "This needs your system's equivalents of the Debian packages: $*" >&2
        return
    fi
    for package; do
        dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing missing packages: ${missing[*]}" >&2
    as_root apt-get update -qq >&2 || echo "apt-get update failed; trying the lists at hand" >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >&2 || die "could not install: ${missing[*]}"
}

# build FOLDER TARGETS [CMAKE OPTION]...
build() {
    local folder=$1 targets
    read -ra targets <<<"$2"
    shift 2
    echo "Building in $folder" >&2
    cmake -S . -B "$folder" -DPLACE_WERROR="${CI:-OFF}" "$@" >/dev/null
    # Ninja prints the compiler's errors on standard output.
    cmake --build "$folder" -j "$(nproc)" --target "${targets[@]}" >"$folder/build.log" ||
        die "the build failed: $(tail -n 60 "$folder/build.log")"
}

# build_all TARGETS: in the usual folder, with the tests configured.
build_all() {
    need_packages gcc g++ make cmake pkg-config check python3 clang libbpf-dev
    build "$BUILD_DIR" "$1" -DBUILD_TESTING=ON
}

# conda_prefix NAME PACKAGE...: installs from conda-forge once, and prints the prefix.
conda_prefix() {
    local prefix=$CACHE/$1 tool
    shift
    if [ ! -e "$prefix/.complete" ]; then
        tool=$(command -v micromamba mamba conda | head -n 1) || true
        [ -n "$tool" ] || die "installing $* needs micromamba, mamba or conda"
        echo "Installing $* into $prefix" >&2
        rm -rf "$prefix"
        mkdir -p "$CACHE"
        "$tool" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 ||
            die "could not install: $*"
        touch "$prefix/.complete"
    fi
    echo "$prefix"
}

# python_prefix NAME REQUIREMENT...: the same with pip, into a virtual environment.
python_prefix() {
    local prefix=$CACHE/$1
    shift
    if [ ! -e "$prefix/.complete" ]; then
        need_packages python3-venv
        echo "Installing $* into $prefix" >&2
        { python3 -m venv "$prefix" && "$prefix/bin/pip" install -q "$@"; } >&2 ||
            die "could not install: $*"
        touch "$prefix/.complete"
    fi
    echo "$prefix"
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
        curl -fsSL --retry 3 -o "$folder/.part" \
            "${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/$file" ||
            die "could not download $repository/$file"
        mv "$folder/.part" "$folder/${file##*/}"
    done
    echo "$folder"
}

# The language model, unless MODEL_DIR names a copy of it, and ollama to convert it to GGUF.
need_model() {
    MODEL_DIR=${MODEL_DIR:-$(hub_model HuggingFaceTB/SmolLM2-135M-Instruct config.json \
        tokenizer.json tokenizer_config.json special_tokens_map.json generation_config.json \
        model.safetensors)}
    export MODEL_DIR
    need_engine ollama
}

# Installs an engine, and tells tests/engines where it is.
need_engine() {
    case $1 in
    llama) LLAMA_PREFIX=${LLAMA_PREFIX:-$(conda_prefix llama 'llama.cpp=*=cpu*')} ;;
    vulkan)
        need_packages mesa-vulkan-drivers libvulkan-dev
        need_engine llama # the CPU build has the Vulkan backend too
        ;;
    ollama) OLLAMA_PREFIX=${OLLAMA_PREFIX:-$(conda_prefix ollama 'ollama=*=cpu*')} ;;
    pytorch) PYTORCH_PREFIX=${PYTORCH_PREFIX:-$(conda_prefix pytorch pytorch-cpu numpy)} ;;
    whisper)
        WHISPER_PREFIX=${WHISPER_PREFIX:-$(conda_prefix whisper whisper.cpp)}
        WHISPER_MODEL_DIR=$(hub_model openai/whisper-tiny config.json model.safetensors)
        ;;
    onnx)
        ONNX_PREFIX=${ONNX_PREFIX:-$(python_prefix onnxruntime 'onnxruntime>=1.30')}
        ONNX_MODEL_DIR=$(hub_model Xenova/all-MiniLM-L6-v2 onnx/model.onnx)
        ;;
    *) die "unknown engine '$1': expected llama, ollama, pytorch, whisper or onnx" ;;
    esac
    export LLAMA_PREFIX OLLAMA_PREFIX PYTORCH_PREFIX WHISPER_PREFIX ONNX_PREFIX
    export WHISPER_MODEL_DIR ONNX_MODEL_DIR
}
