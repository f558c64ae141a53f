#!/usr/bin/env bash
# Usage: bench-frameworks.sh [ray|bentoml|litserve]... Measures a real model behind each serving
# framework with placectl ab --serve, in ROUNDS rounds (3). It needs root: Ray listens on every address,
# so all of it runs in a network namespace that has only loopback.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
source scripts/engines.sh

need_packages hey iproute2
need_engine torch
need_retrieval_models
build_all "place placectl"
export RAY_USAGE_STATS_ENABLED=0 BENTOML_DO_NOT_TRACK=True OTEL_SDK_DISABLED=true HF_HUB_OFFLINE=1
declare -A servers=(
    [ray]="serve run on_ray:app"
    [bentoml]="bentoml serve on_bentoml:Service --host 127.0.0.1 --port 8000"
    [litserve]="python on_litserve.py"
)
[ $# -gt 0 ] || set -- "${!servers[@]}"
cd tests/bench/frameworks
for name; do
    [ -n "${servers[$name]:-}" ] || die "no framework '$name': expected one of ${!servers[*]}"
    prefix=$(on_torch "$name" transformers "${name/ray/ray[serve]}")
    echo "== $name"
    PATH=$prefix/bin:$PATH unshare --net sh -c 'ip link set lo up && exec "$@"' sh \
        "$BUILD_DIR/placectl" ab --rounds "${ROUNDS:-3}" --serve "${servers[$name]}" --port 8000 -- \
        hey -z 3s -c 4 -m POST -T application/json -d '{}' http://127.0.0.1:8000/predict
done
