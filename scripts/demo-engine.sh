#!/usr/bin/env bash
# Shows the gain on llama.cpp with a real model, beside one busy program. It needs micromamba, mamba
# or conda, and downloads the engine and a model of 270 MB.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

need_engine llama
need_model
build_all "place placectl"
PYTHONPATH=$PYTHONPATH:tests/engines python3 tests/bench/demo.py
