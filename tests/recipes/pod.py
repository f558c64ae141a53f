"""Prints a pod of three of the test images, as a real API server makes it under the policy."""

import json

from ship.cluster import cluster
from support import ROOT, eventually

# The three containers have to fit on the machine's four CPUs.
LIMITS = {"requests": {"cpu": "1"}, "limits": {"cpu": "2", "memory": "1Gi"}}
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "model"},
    "spec": {
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "containers": [
            {
                "name": name,
                "image": f"localhost/{name}",
                "imagePullPolicy": "Never",
                "resources": LIMITS,
            }
            for name in ("model", "openmp", "musl")
        ],
    },
}

with cluster() as kubectl:

    def changed_pod():
        pod = json.loads(kubectl("create", "-f-", "--dry-run=server", "-ojson", given=POD).stdout)
        return "initContainers" in pod["spec"] and pod

    eventually(lambda: not kubectl("get", "namespace", "default", check=False).returncode)
    kubectl("label", "namespace", "default", "libplace=enabled")
    kubectl("create", "serviceaccount", "default")
    kubectl("apply", "-k", ROOT / "scripts/kubernetes/beta")
    print(json.dumps(eventually(changed_pod)))
