#!/usr/bin/env bash
# Usage: test-engine.sh llama|ollama|pytorch|onnx. Installs that engine, runs it under libplace, and
# checks its output, its threads' roles and its thread count.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[ $# = 1 ] || die "usage: $0 llama|ollama|pytorch|onnx"
need_engine "$1"
build_all "place placectl"
cd tests/engines
python3 -m unittest -v "test_$1"
