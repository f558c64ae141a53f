"""The pods that a real API server makes of scripts/kubernetes."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from cluster import cluster, webhook
from support import ROOT, eventually

MANIFESTS = ROOT / "scripts/kubernetes"
SETTINGS = {"LD_AUDIT": "/libplace/start.so", "PLACE_DEFAULT": "auto"}
MOUNTS = [{"name": "libplace", "mountPath": "/libplace", "readOnly": True}]
REASON = "libplace/left-alone"
SMALL = {"cpu": "100m", "memory": "32Mi"}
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
                {"name": "LD_PRELOAD", "value": "$(LD_PRELOAD):libz.so.1"},
                {"name": "PLACE_THREADS", "value": "3"},
                {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            ],
            "envFrom": [{"configMapRef": {"name": "own"}}],
            "volumeMounts": [{"name": "libplace-data", "mountPath": "/srv/libplace"}],
        },
        {
            "name": "proxy",
            "image": "proxy",
            "ports": [{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}],
        },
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


def requiring(key, operator, *names):
    expressions = [{"key": key, "operator": operator, "values": names}]
    terms = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
    return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


def both(amounts):
    return {"limits": amounts, "requests": amounts}


WINDOWS = (
    {"os": {"name": "windows"}},
    {"nodeSelector": {"kubernetes.io/os": "windows"}},
    {"nodeSelector": {"beta.kubernetes.io/os": "windows"}},
    {"nodeSelector": {"node.kubernetes.io/windows-build": "10.0.20348"}},
    requiring("kubernetes.io/os", "In", "linux", "windows"),
    requiring("kubernetes.io/os", "NotIn", "linux"),
    {"runtimeClassName": "server-2022"},
)
GPU = {"limits": {"cpu": "8", "memory": "16Gi", "nvidia.com/gpu": "1"}}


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
        for name, system in (("server-2022", "windows"), ("sandbox", "linux")):
            scheduling = {"nodeSelector": {"kubernetes.io/os": system}}
            cls.add("node.k8s.io/v1", "RuntimeClass", name, handler=name, scheduling=scheduling)
        cls.kubectl("apply", "-k", MANIFESTS / "beta")
        cls.await_policy(True, "on")
        cls.await_policy(True, "strict")

    @classmethod
    def add(cls, version, kind, name, namespace="default", **fields):
        given = {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}
        cls.kubectl("create", "-f-", "-n", namespace, given=given)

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

    def assert_left_alone(self, reason, **spec):
        self.assert_untouched(pod(**spec))
        self.assertIn(reason, self.admit(pod(**spec))["metadata"]["annotations"][REASON])

    def through_component(self, *specs, labels=None):
        """The ConfigMap, and a Deployment for each pod's spec, as the server takes them."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        names = [f"d{i:02}.json" for i in range(len(specs))]
        for name, spec in zip(names, specs, strict=True):
            template = {key: pod({"app": "test"}, **spec)[key] for key in ("metadata", "spec")}
            deployment = {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": name, "labels": labels or {}},
                "spec": {"selector": {"matchLabels": {"app": "test"}}, "template": template},
            }
            (folder / name).write_text(json.dumps(deployment))
        component = os.path.relpath(MANIFESTS / "component", folder)
        kustomization = {"resources": names, "components": [component]}
        (folder / "kustomization.yaml").write_text(json.dumps(kustomization))
        made = self.kubectl("create", "-k", folder, "--dry-run=server", "-ojson", "-nplain").stdout
        return json.loads("[" + made.replace("}\n{", "},{") + "]")

    def both_ways(self, namespace="on", **spec):
        """The pod as the policy makes it, and as the component does."""
        template = self.through_component(spec)[1]["spec"]["template"]
        return self.admit(pod(**spec), namespace), self.admit(pod(**template["spec"]), namespace)

    def test_every_container_gets_the_library_and_keeps_its_own(self):
        after, before = (self.admit(pod(**OWN), name)["spec"] for name in ("on", "plain"))
        model, proxy = after["containers"]
        self.assertEqual(values(model), SETTINGS | values(before["containers"][0]))
        self.assertEqual(values(proxy), SETTINGS)
        self.assertEqual(after["initContainers"].pop()["image"], "localhost/libplace:latest")
        self.assertEqual(after["volumes"].pop()["name"], "libplace")
        self.assertEqual(model["volumeMounts"][1:], MOUNTS)
        self.assertEqual(proxy.pop("volumeMounts"), MOUNTS)
        del model["env"][-2:], model["volumeMounts"][1:], proxy["env"]
        self.assertEqual(after, before)

    def test_own_default_stays(self):
        own = container(env=[{"name": "PLACE_DEFAULT", "value": "off"}])
        (after,) = self.admit(pod(containers=[own]))["spec"]["containers"]
        self.assertEqual(values(after), SETTINGS | values(own))
        self.assertEqual(len(after["env"]), 2)

    def test_no_label_or_the_opt_out_label_leaves_a_pod_alone(self):
        self.assertNotIn("libplace", json.dumps(self.admit(pod(), "plain")))
        self.assert_untouched(pod({"libplace": "disabled"}))

    def test_pod_that_uses_the_name_is_left_alone(self):
        self.assert_left_alone("named libplace", volumes=[{"name": "libplace", "emptyDir": {}}])
        self.assert_left_alone("named libplace", containers=[container(name="libplace")])
        self.assert_left_alone("named libplace", initContainers=[container(name="libplace")])

    def test_pod_for_windows_or_another_processor_is_left_alone(self):
        cases = [(spec, "Windows") for spec in WINDOWS]
        cases.append(({"nodeSelector": {"kubernetes.io/arch": "s390x"}}, "processor"))
        deployments = self.through_component(*(spec for spec, _ in cases))[1:]
        for (spec, reason), deployment in zip(cases, deployments, strict=True):
            with self.subTest(spec):
                self.assert_left_alone(reason, **spec)
                self.assertNotIn("libplace", json.dumps(deployment["spec"]))
                self.assertIn(reason, deployment["metadata"]["annotations"][REASON])

    def test_pod_for_linux_gets_the_library(self):
        zone = requiring("topology.kubernetes.io/zone", "In", "a")
        for spec in (zone, requiring("kubernetes.io/os", "NotIn", "windows")):
            self.assertIn("initContainers", self.admit(pod(**spec))["spec"])
        self.assertIn("initContainers", self.admit(pod(runtimeClassName="sandbox"))["spec"])
        linux = {"nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64"}}
        for after in self.both_ways("plain", **zone, **linux)[1], self.admit(pod(**zone, **linux)):
            self.assertIn("initContainers", after["spec"])
            self.assertNotIn("annotations", after["metadata"])

    def test_container_with_something_in_the_way_is_left_alone(self):
        paths = ("/libplace", "/libplace/x", "/etc", "/etc/ld.so.preload", "/libplace2")
        containers = [container(env=[{"name": "LD_AUDIT", "value": "own.so"}])] + [
            container(name=f"c{i}", volumeMounts=[{"name": "own", "mountPath": path}])
            for i, path in enumerate(paths)
        ]
        given = pod(volumes=[{"name": "own", "emptyDir": {}}], containers=containers)
        after, before = self.admit(given), self.admit(given, "plain")
        self.assertEqual(after["spec"]["containers"][:3], before["spec"]["containers"][:3])
        self.assertEqual([values(each) for each in after["spec"]["containers"][3:]], [SETTINGS] * 3)
        self.assertRegex(
            after["metadata"]["annotations"][REASON], "model sets LD_AUDIT; .*c0 .*c1 .*/libplace$"
        )
        self.assert_left_alone("sets LD_AUDIT", containers=containers[:1])

    def test_gpu_pod_leaves_both_ways_of_preloading_to_its_image_and_device_plugin(self):
        for after in self.both_ways(containers=[container(resources=GPU)]):
            self.assertEqual(after["spec"]["containers"][0]["volumeMounts"], MOUNTS)
            self.assertNotIn("LD_PRELOAD", json.dumps(after))

    def test_later_webhook_can_mount_its_own_preload_file(self):
        mount = {"name": "agent", "mountPath": "/etc/ld.so.preload", "subPath": "ld.so.preload"}
        patch = [
            {"op": "add", "path": "/spec/volumes/-", "value": {"name": "agent", "emptyDir": {}}},
            {"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": mount},
        ]
        with webhook(self.kubectl, {"agent": "on"}, patch):
            given = pod({"agent": "on"})
            eventually(lambda: len(self.admit(given)["spec"]["volumes"]) == 2)
            (after,) = self.admit(given)["spec"]["containers"]
        self.assertEqual((after["volumeMounts"], values(after)), ([*MOUNTS, mount], SETTINGS))

    def test_init_container_names_a_user_only_in_place_of_root(self):
        for own, ours in ((None, None), (1000680000, None), (0, 65532)):
            for after in self.both_ways(securityContext={} if own is None else {"runAsUser": own}):
                context = after["spec"]["initContainers"][0]["securityContext"]
                self.assertEqual(context.get("runAsUser"), ours)
                self.assertNotIn("seccompProfile", context)

    def test_restricted_namespace_admits_it(self):
        for after in self.both_ways("strict", containers=[container(securityContext=RESTRICTED)]):
            self.assertEqual(after["spec"]["containers"][0]["volumeMounts"], MOUNTS)
        self.assertIn("violates PodSecurity", self.create(pod(), "strict", check=False).stderr)

    def test_qos_class_stays_and_the_init_container_is_small(self):
        tiny = {"cpu": "10m", "memory": "16Mi"}
        for resources, qos, ours in (
            ({}, "BestEffort", {}),
            ({"requests": {"cpu": "2"}}, "Burstable", {"requests": {"cpu": "100m"}}),
            (both(tiny), "Guaranteed", both(tiny)),
            (GPU, "Guaranteed", both(SMALL)),
        ):
            by_policy, by_component = self.both_ways(containers=[container(resources=resources)])
            for after, wanted in ((by_policy, ours), (by_component, ours and both(SMALL))):
                self.assertEqual(after["status"]["qosClass"], qos)
                self.assertEqual(after["spec"]["initContainers"][0]["resources"], wanted)

    def test_resize_in_place_frees_what_it_gives_up(self):
        self.add_namespace("resized", "libplace=enabled")
        self.await_policy(True, "resized")
        self.kubectl("create", "-f-", "-nresized", given=pod(containers=[container(resources=GPU)]))
        less = {"name": "model", "resources": both({"cpu": "1", "memory": "1Gi"})}
        patch = json.dumps({"spec": {"containers": [less]}})
        words = ("patch", "pod/test", "-nresized", "--subresource=resize", "-ojson", "-p", patch)
        after = json.loads(self.kubectl(*words).stdout)["spec"]
        self.assertEqual(after["containers"][0]["resources"]["requests"]["cpu"], "1")
        self.assertEqual(after["initContainers"][0]["resources"], both(SMALL))

    def test_init_container_meets_each_limit_range_without_a_whole_cpu(self):
        self.add_namespace("ranged", "libplace=enabled")
        for name, limit in (
            ("a", {"min": {"cpu": "1", "memory": "64Mi"}}),
            ("b", {"min": {"cpu": "200m", "memory": "256Mi"}}),
            ("c", {"maxLimitRequestRatio": {"cpu": "2"}}),
        ):
            spec = {"limits": [{"type": "Container"} | limit]}
            self.add("v1", "LimitRange", name, "ranged", spec=spec)
        given = pod(containers=[container(resources=GPU)])
        eventually(lambda: "256Mi" in self.create(given, "ranged", check=False).stdout)
        (ours,) = self.admit(given, "ranged")["spec"]["initContainers"]
        self.assertEqual(ours["resources"], both({"cpu": "1001m", "memory": "256Mi"}))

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
        settings, placed = self.through_component(OWN)
        _, left = self.through_component(OWN, labels={"libplace": "disabled"})
        self.assertNotIn("annotations", placed["metadata"])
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
