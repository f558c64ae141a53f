/* LiteRT, formerly TensorFlow Lite, from Python. Its pool is linked in without symbols, so the way
 * in is the option num_threads of its Interpreter class. No program can read that number back. */
#include "shim/runtimes/python.h"

PYTHON_EMBED(litert_script);

static void attach(const struct loaded *own) {
    if (text_glob("_pywrap_*_interpreter_wrapper*", objects_name(&own->object)))
        python_run_to_fit(litert_script, own);
}

const struct adapter litert_adapter = {.attach = attach};
