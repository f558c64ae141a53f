/* numexpr. Its default is the machine's CPUs, up to 16, whatever the mask and the quota are. */
#include "shim/runtimes/python.h"

PYTHON_EMBED(numexpr_script);

static void attach(const struct loaded *own) {
    if (!team_keeps_count(RUNTIME_NUMEXPR))
        python_run_to_fit(numexpr_script, own);
}

const struct adapter numexpr_adapter = {.attach = attach};
