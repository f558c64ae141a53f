/* The one list of compute runtimes. Whoever includes this file first defines
 *
 *     RUNTIME(ID, adapter, name, fields...)
 *
 * ID makes the constant RUNTIME_ID. `adapter` names the runtime's `struct adapter` in
 * shim/runtimes; it is `variables` for a runtime that only needs its getenv answered, and `no` for
 * one that the library merely recognises. The rest fills in a `struct runtime` (runtime_table.h).
 *
 * Of two teams that are equally busy, the one that is earlier here is named first. The globs allow
 * for the hash that a Python wheel puts into the name of a library that it bundles. */
// clang-format off
RUNTIME(GGML, ggml, "ggml",
    .files = {"libggml-cpu*", "libggml-blas*", "libggml-base*", "libggml.so*"},
    .programs = {"ollama", "llama-*", "llamafile*", "whisper-*"},
    .count_readers = {"libggml*", "libllama*", "libwhisper*"},
    .levers = {.count = LEVER_LIVE, .width = LEVER_LIVE}, .width_needs = "libggml-cpu*",
    .default_size = SIZE_BY_MACHINE_CORES,
    .fits_requests = true, .is_engine = true, .starts_pool = true, .on_openmp = true,
    .spins_in_calls = true,
    .count_by_hand = "-t for llama.cpp or whisper.cpp, num_thread for ollama")

/* Paddle's wheel also has OpenVINO, oneTBB and MKL, so this row comes before theirs. */
RUNTIME(PADDLE, paddle, "PaddlePaddle",
    .files = {"libpaddle*", "libphi_core*"},
    .levers = {.count = LEVER_AT_START},
    .fits_requests = true, .is_engine = true, .on_openmp = true, .brings_openvino = true,
    .count_by_hand = "set_cpu_math_library_num_threads, or cpu_threads in PaddleOCR")

/* RunAsync fails in a session that has no worker, so a session of the C API keeps one. */
RUNTIME(ONNX, onnxruntime, "ONNX Runtime",
    .files = {"libonnxruntime.so*", "libonnxruntime-*", "onnxruntime_pybind*"},
    .needs_worker = "libonnxruntime*",
    .levers = {.count = LEVER_AT_START, .wait = LEVER_LIVE},
    .default_size = SIZE_BY_MACHINE_CORES,
    .fits_requests = true, .is_engine = true, .starts_pool = true, .never_spins_long = true,
    .variables = {"ORT_INTRA_OP_NUM_THREADS"},
    .count_by_hand = "intra_op_num_threads",
    .wait_by_hand = "the session option session.intra_op.allow_spinning=0")

RUNTIME(OPENVINO, openvino, "OpenVINO",
    .files = {"libopenvino*", "_pyopenvino*"},
    .levers = {.count = LEVER_AT_START},
    .fits_requests = true, .is_engine = true,
    .count_by_hand = "INFERENCE_NUM_THREADS")

RUNTIME(CTRANSLATE2, ctranslate2, "CTranslate2",
    .files = {"libctranslate2*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE},
    .fits_requests = true, .is_engine = true, .on_openmp = true,
    .count_by_hand = "intra_threads, or cpu_threads in faster-whisper")

RUNTIME(PYTORCH, pytorch, "PyTorch",
    .files = {"libtorch_cpu*", "libc10.so*", "libtorch_python*", "libtorch_global_deps*"},
    .count_readers = {"libtorch*", "libc10*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE}, .width_needs = "libtorch_python*",
    .keeps_openmp_default = "libtorch_[gp][ly]*", /* global_deps and python */
    .default_size = SIZE_BY_CORES,
    .is_engine = true, .on_openmp = true,
    .variables = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS or torch.set_num_threads")

/* Every region of ncnn is a `parallel for`, and its buffers are for the count that it names. */
RUNTIME(NCNN, regions, "ncnn",
    .files = {"libncnn[.-]*", "ncnn.cpython-*"},
    .levers = {.width = LEVER_LIVE},
    .is_engine = true, .on_openmp = true,
    .count_by_hand = "opt.num_threads")

/* It names four threads in its loops and sections, whatever the machine has. */
RUNTIME(TESSERACT, regions, "Tesseract",
    .files = {"libtesseract[.-]*"},
    .levers = {.width = LEVER_LIVE},
    .on_openmp = true,
    .variables = {"OMP_THREAD_LIMIT"},
    .count_by_hand = "OMP_THREAD_LIMIT")

/* These files are its threading layers, of which it loads one for its first parallel function. */
RUNTIME(NUMBA, numba, "numba",
    .files = {"workqueue.cpython-*", "omppool.cpython-*", "tbbpool.cpython-*"},
    .levers = {.width = LEVER_LIVE},
    .fits_requests = true, .starts_pool = true, .on_openmp = true,
    .variables = {"NUMBA_NUM_THREADS"},
    .count_by_hand = "NUMBA_NUM_THREADS")

RUNTIME(FAISS, faiss, "faiss",
    .files = {"libfaiss*", "_swigfaiss*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE}, .width_needs = "_swigfaiss*",
    .on_openmp = true,
    .variables = {"OMP_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS or faiss.omp_set_num_threads")

RUNTIME(XGBOOST, xgboost, "XGBoost",
    .files = {"libxgboost*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE},
    .on_openmp = true,
    .variables = {"OMP_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS or n_jobs")

/* It loses too little to need an adapter. The row keeps it from being taken for scikit-learn. */
RUNTIME(LIGHTGBM, no, "LightGBM",
    .files = {"lib_lightgbm*"},
    .levers = {.count = LEVER_AT_START},
    .on_openmp = true,
    .variables = {"OMP_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS or num_threads")

RUNTIME(SKLEARN, sklearn, "scikit-learn",
    .files = {"_openmp_helpers.cpython-*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE},
    .on_openmp = true,
    .variables = {"OMP_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS")

/* JAX has no row: with its pool cut to one thread, a program with a callback can deadlock. */
RUNTIME(TENSORFLOW, variables, "TensorFlow",
    .files = {"libtensorflow_framework*"},
    .levers = {.count = LEVER_AT_START},
    .is_engine = true,
    .variables = {"TF_NUM_INTRAOP_THREADS"},
    .count_by_hand = "TF_NUM_INTRAOP_THREADS")

/* TensorFlow loads this too, so this row comes after its own. */
RUNTIME(LITERT, litert, "LiteRT",
    .files = {"_pywrap_*_interpreter_wrapper*", "libpywrap_litert*"},
    .levers = {.count = LEVER_AT_START},
    .fits_requests = true, .is_engine = true,
    .count_by_hand = "the Interpreter's num_threads")

/* Arrow has a pool of its own, though it reads OpenMP's variable. */
RUNTIME(ARROW, variables, "Apache Arrow",
    .files = {"libarrow.so*"},
    .levers = {.count = LEVER_AT_START},
    .variables = {"OMP_NUM_THREADS"},
    .count_by_hand = "OMP_NUM_THREADS or pyarrow.set_cpu_count")

/* It is loaded without Python's lock, so there is no safe moment to fit its option. */
RUNTIME(XGRAMMAR, no, "xgrammar",
    .files = {"libxgrammar*", "xgrammar_bindings*"},
    .count_by_hand = "max_threads")

/* A program that links it sizes buffers by the count that it reads back, so that count stays. */
RUNTIME(PTHREADPOOL, no, "pthreadpool",
    .files = {"libpthreadpool*"},
    .starts_pool = true, .spins_in_calls = true,
    .count_by_hand = "the number that the program gives pthreadpool_create")

RUNTIME(TBB, no, "oneTBB",
    .files = {"libtbb[.-]*"},
    .starts_pool = true,
    .count_by_hand = "tbb::global_control")

RUNTIME(GNU_OPENMP, gnu_openmp, "GNU OpenMP",
    .files = {"libgomp[.-]*"},
    .levers = {.count = LEVER_AT_START, .wait = LEVER_LIVE},
    .starts_pool = true, .is_openmp = true,
    .variables = {"OMP_NUM_THREADS", "OMP_NUM_THREADS_ALL"},
    .wait_variables = {"OMP_WAIT_POLICY", "OMP_WAIT_POLICY_ALL", "GOMP_SPINCOUNT"},
    .count_by_hand = "OMP_NUM_THREADS", .wait_by_hand = "OMP_WAIT_POLICY=passive")

RUNTIME(LLVM_OPENMP, llvm_openmp, "LLVM or Intel OpenMP",
    .files = {"libomp[.-]*", "libiomp5*"},
    .levers = {.count = LEVER_AT_START, .wait = LEVER_LIVE},
    .starts_pool = true, .is_openmp = true,
    .variables = {"OMP_NUM_THREADS"},
    .wait_variables = {"OMP_WAIT_POLICY", "KMP_BLOCKTIME", "KMP_LIBRARY"},
    .count_by_hand = "OMP_NUM_THREADS", .wait_by_hand = "OMP_WAIT_POLICY=passive")

/* MKL takes its count from its OpenMP. Its own variable would override omp_set_num_threads. */
RUNTIME(MKL, mkl, "MKL",
    .files = {"libmkl_*"},
    .levers = {.count = LEVER_AT_START, .width = LEVER_LIVE}, .default_size = SIZE_BY_CORES,
    .starts_pool = true, .is_blas = true, .on_openmp = true,
    .variables = {"MKL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS"},
    .count_by_hand = "MKL_NUM_THREADS")

/* conda and Debian also install OpenBLAS under the names of the reference BLAS and LAPACK. */
RUNTIME(OPENBLAS, openblas, "OpenBLAS",
    .files = {"lib*openblas*", "libblas[.-]*", "libcblas[.-]*", "liblapack[.-]*"},
    .levers = {.count = LEVER_AT_START, .wait = LEVER_AT_START, .width = LEVER_LIVE},
    .starts_pool = true, .is_blas = true, .spins_in_calls = true, .never_spins_long = true,
    .variables = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS",
                  "OPENBLAS_DEFAULT_NUM_THREADS"},
    .wait_variables = {"OPENBLAS_THREAD_TIMEOUT"},
    .count_by_hand = "OPENBLAS_NUM_THREADS", .wait_by_hand = "OPENBLAS_THREAD_TIMEOUT=4")

/* pandas loads it whether or not it is used, so this row is the last. */
RUNTIME(NUMEXPR, numexpr, "numexpr",
    .files = {"interpreter.cpython-*"},
    .levers = {.count = LEVER_AT_START},
    .variables = {"NUMEXPR_NUM_THREADS", "OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS"},
    .count_by_hand = "NUMEXPR_NUM_THREADS or numexpr.set_num_threads")
// clang-format on
