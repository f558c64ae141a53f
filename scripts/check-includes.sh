#!/usr/bin/env bash
# Refuses an include that points the wrong way between folders, and a circle of modules. A module is
# a header together with the source file of the same name. ROOT is another tree to check.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

# What each folder may include, besides itself.
declare -A may=(
    [plan/base]=""
    [plan/settings]="plan/base"
    [plan/machine]="plan/base plan/settings"
    [plan/cpus]="plan/base plan/settings plan/machine"
    [plan/threads]="plan/base plan/settings plan/machine plan/cpus"
    [shim/base]="plan/base plan/settings"
    [shim/placer]="plan shim/base"
    [shim/core]="plan shim/base shim/placer"
    [shim/gpu]="plan/base shim/base shim/core"
    [shim/runtimes]="plan shim/base shim/core"
    [shim/hooks]="plan shim/base shim/core shim/gpu shim/runtimes"
    [shim/gate]=""
    [shim/ctl/common]="plan shim/base shim/gate"
    [shim/ctl/process]="plan shim/base shim/ctl/common"
    [shim/ctl/plan]="plan shim/ctl/common"
    [shim/ctl/status]="plan shim/ctl/common shim/ctl/process"
    [shim/ctl/doctor]="plan shim/ctl/common shim/ctl/process"
    [shim/ctl/measure]="plan shim/ctl/common shim/ctl/process"
    [shim/ctl/trace]="plan shim/ctl/common shim/ctl/process"
    [shim/ctl]="plan shim/base shim/placer shim/ctl/common shim/ctl/process"
)

includes=$(grep -r '^#include "' plan shim | sed 's/:#include "/ /; s/".*//')
status=0
while read -r file header; do
    from=${file%/*} to=${header%/*}
    case " $from ${may[$from]:-} " in
    *" $to "* | *" ${to%%/*} "*) ;;
    *)
        echo "$file: $from may not include $header" >&2
        status=1
        ;;
    esac
done <<<"$includes"
# tsort fails on a circle, and names its members.
sed -E 's/\.[a-zS.]+( |$)/\1/g' <<<"$includes" | tsort >/dev/null || status=1
exit "$status"
