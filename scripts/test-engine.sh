#!/usr/bin/env bash
# Usage: test-engine.sh llama|pytorch|onnx. Installs that engine, runs it under libplace, and checks
# its output and its threads' roles.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

[ $# = 1 ] || die "usage: $0 llama|pytorch|onnx"
need_engine "$1"
build_all "place placectl"
cd tests/engines
python3 -m unittest -v "test_$1"
