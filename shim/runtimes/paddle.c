/* PaddlePaddle, and so PaddleOCR. A predictor passes its option cpu_math_library_num_threads to one
 * function as each run begins, which tells its BLAS and OpenMP. A lower number there is exactly
 * what a lower option would give.
 *
 * It is not a width. Paddle keeps oneDNN's primitives from run to run, and those have buffers for
 * the count that they were made with. So each count that is asked for always gets the same answer.
 */
#include "shim/runtimes/adapter.h"

/* paddle::platform::SetNumThreads(int) */
#define SET_COUNT "_ZN6paddle8platform13SetNumThreadsEi"

static void before_set_count(struct import_call *call) {
    static atomic_ushort answers[CPU_LIMIT + 1];
    int asked = (int)call->arguments[0];
    unsigned short none = 0;
    if (asked <= 1 || asked > CPU_LIMIT)
        return;
    if (!answers[asked])
        atomic_compare_exchange_strong(
            &answers[asked], &none,
            (unsigned short)team_fit(RUNTIME_PADDLE, asked, NO_AVOIDED_COUNTS).count);
    call->arguments[0] = answers[asked];
}

static void attach(const struct loaded *own) {
    imports_intercept(own->importer, SET_COUNT, before_set_count);
}

const struct adapter paddle_adapter = {.attach = attach};
