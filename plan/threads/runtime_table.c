#include "plan/threads/runtime_table.h"

#include "plan/base/text.h"

/* The globs allow for the hash that a Python wheel puts into a bundled library's name. A library
 * goes by the name that it was loaded under: conda's OpenBLAS is libcblas or liblapack. */
// clang-format off
const struct runtime runtime_table[RUNTIME_COUNT] = {
    [RUNTIME_NONE] = {
        "an unknown runtime",
        .count_by_hand = "-t for llama.cpp or whisper.cpp"},
    [RUNTIME_GGML] = {
        "ggml", {"libggml-cpu*", "libggml-blas*", "libggml-base*", "libggml.so*"},
        .rules_out_forks = "libggml-cpu*",
        .count = LEVER_LIVE, .default_size = SIZE_BY_MACHINE_CORES,
        .fits_requests = true, .is_engine = true, .starts_pool = true, .on_openmp = true,
        .count_by_hand = "-t for llama.cpp or whisper.cpp, num_thread for ollama"},
    /* RunAsync fails in a session that has no worker. For Python, the library stands in for one. */
    [RUNTIME_ONNX] = {
        "ONNX Runtime", {"libonnxruntime.so*", "libonnxruntime-*", "onnxruntime_pybind*"},
        .needs_worker = "libonnxruntime*",
        .count = LEVER_AT_START, .wait = LEVER_AT_START, .default_size = SIZE_BY_MACHINE_CORES,
        .fits_requests = true, .is_engine = true, .starts_pool = true,
        .variables = {"ORT_INTRA_OP_NUM_THREADS"},
        .count_by_hand = "intra_op_num_threads",
        .wait_by_hand = "the session option session.intra_op.allow_spinning=0"},
    [RUNTIME_OPENVINO] = {
        "OpenVINO", {"libopenvino*", "_pyopenvino*"},
        .count = LEVER_AT_START,
        .fits_requests = true, .is_engine = true,
        .count_by_hand = "INFERENCE_NUM_THREADS"},
    [RUNTIME_CTRANSLATE2] = {
        "CTranslate2", {"libctranslate2*"},
        .count = LEVER_AT_START,
        .fits_requests = true, .is_engine = true, .on_openmp = true,
        .count_by_hand = "intra_threads, or cpu_threads in faster-whisper"},
    [RUNTIME_PYTORCH] = {
        "PyTorch", {"libtorch_cpu*", "libc10.so*"},
        .count = LEVER_AT_START, .default_size = SIZE_BY_CORES,
        .is_engine = true, .on_openmp = true,
        .takes_answers = true,
        .variables = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS"},
        .count_by_hand = "OMP_NUM_THREADS or torch.set_num_threads"},
    /* JAX has no row: with its pool cut to one thread, a program with a callback can deadlock. */
    [RUNTIME_TENSORFLOW] = {
        "TensorFlow", {"libtensorflow_framework*"},
        .count = LEVER_AT_START,
        .is_engine = true,
        .takes_answers = true,
        .variables = {"TF_NUM_INTRAOP_THREADS"},
        .count_by_hand = "TF_NUM_INTRAOP_THREADS"},
    [RUNTIME_TBB] = {
        "oneTBB", {"libtbb[.-]*"},
        .starts_pool = true,
        .count_by_hand = "tbb::global_control"},
    [RUNTIME_GNU_OPENMP] = {
        "GNU OpenMP", {"libgomp[.-]*"},
        .count = LEVER_AT_START, .wait = LEVER_LIVE,
        .starts_pool = true,
        .variables = {"OMP_NUM_THREADS", "OMP_NUM_THREADS_ALL"},
        .wait_variables = {"OMP_WAIT_POLICY", "OMP_WAIT_POLICY_ALL", "GOMP_SPINCOUNT"},
        .count_by_hand = "OMP_NUM_THREADS", .wait_by_hand = "OMP_WAIT_POLICY=passive"},
    [RUNTIME_LLVM_OPENMP] = {
        "LLVM or Intel OpenMP", {"libomp[.-]*", "libiomp5*"},
        .count = LEVER_AT_START, .wait = LEVER_LIVE,
        .starts_pool = true,
        .variables = {"OMP_NUM_THREADS"},
        .wait_variables = {"OMP_WAIT_POLICY", "KMP_BLOCKTIME", "KMP_LIBRARY"},
        .count_by_hand = "OMP_NUM_THREADS", .wait_by_hand = "OMP_WAIT_POLICY=passive"},
    /* It follows its OpenMP's count. Its own variable would override omp_set_num_threads. */
    [RUNTIME_MKL] = {
        "MKL", {"libmkl_*"},
        .count = LEVER_AT_START, .default_size = SIZE_BY_CORES,
        .starts_pool = true, .on_openmp = true,
        .variables = {"MKL_NUM_THREADS", "OMP_NUM_THREADS", "MKL_DOMAIN_NUM_THREADS"},
        .count_by_hand = "MKL_NUM_THREADS"},
    /* It spins for 2 to the power of the timeout in cycles, and takes no less than 4. */
    [RUNTIME_OPENBLAS] = {
        "OpenBLAS", {"lib*openblas*", "libblas[.-]*", "libcblas[.-]*", "liblapack[.-]*"},
        .count = LEVER_AT_START, .wait = LEVER_AT_START,
        .starts_pool = true, .spins_in_calls = true,
        .takes_answers = true,
        .variables = {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS",
                      "OPENBLAS_DEFAULT_NUM_THREADS"},
        .wait_variables = {"OPENBLAS_THREAD_TIMEOUT"}, .brief_spin = "19", .no_spin = "4",
        .count_by_hand = "OPENBLAS_NUM_THREADS", .wait_by_hand = "OPENBLAS_THREAD_TIMEOUT=4"},
};
// clang-format on

enum runtime_id runtime_of_file(const char *file_name) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        for (const char *const *glob = runtime_table[id].files; *glob; glob++)
            if (text_glob(*glob, file_name))
                return id;
    return RUNTIME_NONE;
}

bool runtime_needs_worker(enum runtime_id id, const char *file_name) {
    return runtime_table[id].needs_worker && text_glob(runtime_table[id].needs_worker, file_name);
}

const char *runtime_first_set(const char *const *names, char *const *environment) {
    for (; environment && *names; names++) {
        const char *value = text_variable(environment, *names);
        if (value && *value)
            return *names;
    }
    return NULL;
}

bool runtime_is_openmp(enum runtime_id id) {
    return id == RUNTIME_GNU_OPENMP || id == RUNTIME_LLVM_OPENMP;
}
