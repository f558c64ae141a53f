"""The pods that a real API server makes of scripts/kubernetes."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from cluster import cluster
from support import ROOT, eventually

MANIFESTS = ROOT / "scripts/kubernetes"
SETTINGS = {"PLACE_DEFAULT": "auto"}
MOUNTS = [
    {"name": "libplace", "mountPath": "/libplace", "readOnly": True},
    {
        "name": "libplace",
        "mountPath": "/etc/ld.so.preload",
        "subPath": "ld.so.preload",
        "readOnly": True,
    },
]
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
OWN = {
    "volumes": [{"name": "libplace-data", "emptyDir": {}}],
    "initContainers": [{"name": "download", "image": "download"}],
    "containers": [
        {
            "name": "model",
            "image": "model",
            "env": [
                {"name": "LD_PRELOAD", "value": "libjemalloc.so.2"},
                {"name": "PLACE_THREADS", "value": "3"},
                {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            ],
            "envFrom": [{"configMapRef": {"name": "own"}}],
            "volumeMounts": [{"name": "libplace-data", "mountPath": "/srv/libplace"}],
        },
        {"name": "proxy", "image": "proxy"},
    ],
}


def pod(labels=None, **spec):
    usual = {"automountServiceAccountToken": False, "containers": [container()]}
    metadata = {"name": "test", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": usual | spec}


def container(**fields):
    return {"name": "model", "image": "model", **fields}


def values(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


class Kubernetes(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.kubectl = staticmethod(cls.enterClassContext(cluster()))
        cls.add_namespace("plain")
        cls.add_namespace("on", "libplace=enabled")
        cls.add_namespace(
            "strict", "libplace=enabled", "pod-security.kubernetes.io/enforce=restricted"
        )
        cls.kubectl("apply", "-k", MANIFESTS / "beta")
        cls.await_policy(True, "on")
        cls.await_policy(True, "strict")

    @classmethod
    def add_namespace(cls, name, *labels):
        metadata = {"name": name, "labels": dict(label.split("=") for label in labels)}
        items = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata},
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "default", "namespace": name},
            },
        ]
        cls.kubectl("create", "-f-", given={"apiVersion": "v1", "kind": "List", "items": items})

    @classmethod
    def create(cls, given, namespace, **options):
        words = ("create", "-f-", "--dry-run=server", "--validate=false", "-ojson", "-n", namespace)
        return cls.kubectl(*words, given=given, **options)

    @classmethod
    def admit(cls, given, namespace="on"):
        return json.loads(cls.create(given, namespace).stdout)

    @classmethod
    def await_policy(cls, acts, namespace="on"):
        """The server learns of a policy, and of a namespace's labels, a little after the write."""

        def is_so():
            done = cls.create(
                pod(containers=[container(securityContext=RESTRICTED)]), namespace, check=False
            )
            return not done.returncode and ("/deliver" in done.stdout) == acts

        eventually(is_so, 300)

    def assert_untouched(self, given):
        self.assertEqual(self.admit(given)["spec"], self.admit(given, "plain")["spec"])

    def test_every_container_gets_the_library_and_keeps_its_own(self):
        after, before = (self.admit(pod(**OWN), name)["spec"] for name in ("on", "plain"))
        model, proxy = after["containers"]
        self.assertEqual(values(model), SETTINGS | values(before["containers"][0]))
        self.assertEqual(values(proxy), SETTINGS)
        self.assertEqual(after["initContainers"].pop()["image"], "localhost/libplace:latest")
        self.assertEqual(after["volumes"].pop()["name"], "libplace")
        self.assertEqual(model["volumeMounts"][1:], MOUNTS)
        self.assertEqual(proxy.pop("volumeMounts"), MOUNTS)
        del model["env"][-1], model["volumeMounts"][1:], proxy["env"]
        self.assertEqual(after, before)

    def test_own_default_stays(self):
        own = container(env=[{"name": "PLACE_DEFAULT", "value": "off"}])
        (after,) = self.admit(pod(containers=[own]))["spec"]["containers"]
        self.assertEqual(after["env"], own["env"])

    def test_no_label_or_the_opt_out_label_leaves_a_pod_alone(self):
        self.assertNotIn("libplace", json.dumps(self.admit(pod(), "plain")))
        self.assert_untouched(pod({"libplace": "disabled"}))

    def test_pods_that_cannot_take_it_are_left_alone(self):
        self.assert_untouched(pod(os={"name": "windows"}))
        self.assert_untouched(pod(volumes=[{"name": "libplace", "emptyDir": {}}]))
        self.assert_untouched(pod(containers=[container(name="libplace")]))
        self.assert_untouched(pod(initContainers=[container(name="libplace")]))

    def test_container_with_a_mount_in_the_way_is_left_alone(self):
        paths = ("/etc", "/etc/", "/etc/ld.so.preload", "/libplace", "/libplace/x", "/etc/model")
        containers = [
            container(name=f"c{i}", volumeMounts=[{"name": "own", "mountPath": path}])
            for i, path in enumerate(paths)
        ]
        after = self.admit(pod(volumes=[{"name": "own", "emptyDir": {}}], containers=containers))
        placed = ["env" in each for each in after["spec"]["containers"]]
        self.assertEqual(placed, [False] * 5 + [True])

    def test_restricted_namespace_admits_it(self):
        after = self.admit(pod(containers=[container(securityContext=RESTRICTED)]), "strict")
        self.assertEqual(after["spec"]["containers"][0]["volumeMounts"], MOUNTS)
        self.assertIn("violates PodSecurity", self.create(pod(), "strict", check=False).stderr)

    def test_qos_class_stays(self):
        limits = {"cpu": "1500m", "memory": "1Gi"}
        for resources, qos, copied in (
            ({}, "BestEffort", {}),
            ({"requests": {"cpu": "2"}}, "Burstable", {"requests": {"cpu": "2"}}),
            (
                {"limits": limits | {"nvidia.com/gpu": "1"}},
                "Guaranteed",
                {"limits": limits, "requests": limits},
            ),
        ):
            after = self.admit(pod(containers=[container(resources=resources)]))
            self.assertEqual(after["status"]["qosClass"], qos)
            self.assertEqual(after["spec"]["initContainers"][0]["resources"], copied)

    def test_twice_is_the_same_as_once(self):
        once = self.admit(pod(**OWN))["spec"]
        self.assertEqual(self.admit(pod(**once))["spec"], once)
        self.assertEqual(self.kubectl("diff", "-k", MANIFESTS / "beta").stdout, "")

    def test_fault_in_the_policy_blocks_no_pod_and_deleting_it_ends_it(self):
        fault = "object.spec.containers[9].image"
        patch = [{"op": "replace", "path": "/spec/variables/0/expression", "value": fault}]
        self.kubectl(
            "patch", "mutatingadmissionpolicy/libplace", "--type=json", "-p", json.dumps(patch)
        )
        self.await_policy(False)
        self.assert_untouched(pod(**OWN))
        for verb in ("apply", "delete", "apply"):
            self.kubectl(verb, "-k", MANIFESTS / "beta")
            self.await_policy(verb == "apply")

    def test_component_gives_what_the_policy_gives(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        template = pod({"app": "test"}, **OWN)
        spec = {
            "selector": {"matchLabels": {"app": "test"}},
            "template": {key: template[key] for key in ("metadata", "spec")},
        }
        for name, labels in (("in", {}), ("out", {"libplace": "disabled"})):
            metadata = {"name": name, "labels": labels}
            deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata}
            (folder / f"{name}.json").write_text(json.dumps(deployment | {"spec": spec}))
        component = os.path.relpath(MANIFESTS / "component", folder)
        kustomization = {"resources": ["in.json", "out.json"], "components": [component]}
        (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
        made = self.kubectl("apply", "-k", folder, "--dry-run=server", "-ojson", "-nplain").stdout
        settings, placed, left = json.loads(made)["items"]
        self.assertEqual(settings["data"], SETTINGS)
        self.assertNotIn("/deliver", json.dumps(left))

        by_component = self.admit(pod(**placed["spec"]["template"]["spec"]))["spec"]
        by_policy = self.admit(pod(**OWN))["spec"]
        for ours, theirs in zip(by_component["containers"], by_policy["containers"], strict=True):
            self.assertEqual(
                ours["envFrom"].pop()["configMapRef"]["name"], settings["metadata"]["name"]
            )
            ours["env"] = ours.get("env", []) + [
                {"name": name, "value": value}
                for name, value in SETTINGS.items()
                if name not in str(ours.get("env"))
            ]
            theirs.setdefault("envFrom", [])
        by_component["initContainers"][-1]["resources"] = {}
        self.assertEqual(by_component, by_policy)

    def test_daemon_set_makes_a_pod_that_its_namespace_admits(self):
        self.kubectl("apply", "-k", MANIFESTS / "metrics")
        self.kubectl("create", "serviceaccount", "default", "-nlibplace")
        found = json.loads(self.kubectl("get", "daemonsets", "-nlibplace", "-ojson").stdout)
        spec = self.admit(pod(**found["items"][0]["spec"]["template"]["spec"]), "libplace")["spec"]
        self.assertEqual(spec["containers"][0]["image"], "localhost/libplace:latest")

    def test_stable_policy_differs_only_in_its_version(self):
        stable, beta = (
            self.kubectl("kustomize", MANIFESTS / name).stdout for name in (".", "beta")
        )
        self.assertEqual(stable, beta.replace("k8s.io/v1beta1\n", "k8s.io/v1\n"))
