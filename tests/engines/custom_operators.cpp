// Custom operators, as an extension of PyTorch has them. Nothing is ever looked up in this library:
// opening it registers them.
#include <ATen/Parallel.h>
#include <omp.h>
#include <torch/library.h>

namespace {
int64_t team_size() {
    int64_t threads = 0;
#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}
} // namespace

TORCH_LIBRARY(custom, library) {
    library.def("pytorch_count", []() -> int64_t { return at::get_num_threads(); });
    library.def("openmp_count", []() -> int64_t { return omp_get_max_threads(); });
    library.def("team_size", team_size);
    library.def("set_count", [](int64_t count) { at::set_num_threads(static_cast<int>(count)); });
}
