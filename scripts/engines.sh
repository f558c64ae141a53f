# shellcheck shell=bash
# Sourced after common.sh: installs real engines and models once, and tells tests/engines where they are.

# The language model, unless MODEL_DIR names a copy of it, and ollama to convert it to GGUF.
need_model() {
    MODEL_DIR=${MODEL_DIR:-$(hub_model HuggingFaceTB/SmolLM2-135M-Instruct config.json \
        tokenizer.json tokenizer_config.json special_tokens_map.json generation_config.json \
        model.safetensors)}
    export MODEL_DIR
    need_engine ollama
}

need_onnx_model() {
    ONNX_MODEL_DIR=${ONNX_MODEL_DIR:-$(hub_model Xenova/all-MiniLM-L6-v2 onnx/model.onnx)}
    export ONNX_MODEL_DIR
}

need_whisper_model() {
    WHISPER_MODEL_DIR=$(hub_model openai/whisper-tiny config.json model.safetensors)
    export WHISPER_MODEL_DIR
}

need_retrieval_models() {
    local files=(config.json tokenizer.json tokenizer_config.json model.safetensors)
    EMBEDDER_DIR=${EMBEDDER_DIR:-$(hub_model sentence-transformers/all-MiniLM-L6-v2 "${files[@]}")}
    RERANKER_DIR=${RERANKER_DIR:-$(hub_model cross-encoder/ms-marco-MiniLM-L6-v2 "${files[@]}")}
    export EMBEDDER_DIR RERANKER_DIR
}

# Makes a virtual environment that also sees the packages of TORCH_PREFIX, so that pip does not
# install PyTorch's gigabytes again.
pip_install_on_torch() {
    local where='import sysconfig; print(sysconfig.get_path("purelib"))'
    make_venv "$1" &&
        "$TORCH_PREFIX/bin/python" -c "$where" >"$("$1/bin/python" -c "$where")/torch.pth" &&
        pip_install "$@"
}

# on_torch NAME REQUIREMENT...: as python_prefix, for such an environment.
on_torch() {
    locked "prefix-$1" keep_installed pip_install_on_torch "$CACHE/$1" "${@:2}" && echo "$CACHE/$1"
}

need_engine() {
    case $1 in
    llama) LLAMA_PREFIX=${LLAMA_PREFIX:-$(conda_prefix llama 'llama.cpp=*=cpu*')} ;;
    vulkan)
        need_packages mesa-vulkan-drivers libvulkan-dev
        need_engine llama # the CPU build has the Vulkan backend too
        ;;
    ollama) OLLAMA_PREFIX=${OLLAMA_PREFIX:-$(conda_prefix ollama 'ollama=*=cpu*')} ;;
    # conda-forge's build, on MKL and LLVM OpenMP.
    pytorch)
        PYTORCH_PREFIX=${PYTORCH_PREFIX:-$(conda_prefix pytorch pytorch-cpu numpy threadpoolctl)}
        ;;
    # The wheel, on GNU OpenMP. It brings gigabytes of CUDA packages.
    torch)
        TORCH_PREFIX=${TORCH_PREFIX:-$(python_prefix torch torch numpy onnxruntime threadpoolctl \
            fastapi gunicorn uvicorn-worker)}
        need_onnx_model
        ;;
    retrieval)
        need_engine torch
        RETRIEVAL_PREFIX=${RETRIEVAL_PREFIX:-$(on_torch retrieval sentence-transformers faiss-cpu)}
        need_retrieval_models
        ;;
    # Libraries with pools of their own.
    pools)
        need_packages tesseract-ocr
        POOLS_PREFIX=${POOLS_PREFIX:-$(python_prefix pools numba tbb ncnn paddlepaddle ai-edge-litert \
            flatbuffers pillow opencv-python-headless numexpr)}
        ;;
    # More such libraries, which only the benchmark runs. xgrammar needs PyTorch.
    others)
        need_engine torch
        OTHERS_PREFIX=${OTHERS_PREFIX:-$(on_torch others tokenizers polars duckdb blis xgrammar onnx sherpa-onnx)}
        need_retrieval_models
        ;;
    xla) XLA_PREFIX=${XLA_PREFIX:-$(python_prefix xla tensorflow-cpu jax)} ;;
    whisper)
        WHISPER_PREFIX=${WHISPER_PREFIX:-$(conda_prefix whisper whisper.cpp)}
        need_whisper_model
        ;;
    wheels)
        WHEELS_PREFIX=${WHEELS_PREFIX:-$(python_prefix wheels numpy scipy onnxruntime openvino \
            ctranslate2 faiss-cpu xgboost-cpu lightgbm scikit-learn threadpoolctl pyarrow)}
        need_onnx_model
        need_whisper_model
        ;;
    onnx-old)
        ONNX_OLD_PREFIX=${ONNX_OLD_PREFIX:-$(python_prefix onnx-old 'onnxruntime==1.22.*')}
        need_onnx_model
        ;;
    *) die "unknown engine '$1': expected llama, ollama, pytorch, torch, retrieval, whisper, wheels, pools, others, onnx-old or xla" ;;
    esac
    export LLAMA_PREFIX OLLAMA_PREFIX PYTORCH_PREFIX TORCH_PREFIX WHISPER_PREFIX
    export WHEELS_PREFIX ONNX_OLD_PREFIX XLA_PREFIX RETRIEVAL_PREFIX POOLS_PREFIX OTHERS_PREFIX
}
