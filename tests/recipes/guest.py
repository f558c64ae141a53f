"""Runs in the emulated machine of scripts/test-recipes.sh, which has four cores. Each recipe is
taken from recipes.md, with only the image's or the program's name put in."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).parent
if Path("/sys/class/dmi/id/sys_vendor").read_text() != "QEMU\n" or Path("/mnt") != HERE:
    sys.exit("this changes the machine that it runs on; use scripts/test-recipes.sh")


def recipe(heading, image=""):
    section = (HERE / "recipes.md").read_text().split(f"# {heading}\n")[1]
    block = re.search(r"```\w+\n(.*?)```", section, re.S)[1]
    return block.replace("IMAGE", f"localhost/{image}")


def sh(script, **options):
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **options)
    if done.returncode:
        raise AssertionError(f"{script} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def eventually(question, unit):
    deadline = time.monotonic() + 900
    while not (answer := question()):
        if time.monotonic() > deadline:
            raise AssertionError(sh(f"journalctl -n 40 -u {unit}"))
        time.sleep(2)
    return answer


def setUpModule():
    sh("hostname localhost; echo 127.0.0.1 localhost >/etc/hosts")
    shutil.copy(HERE / "libplace/placectl", "/usr/bin")
    for name in ("libplace.so", "libplace-gate.so"):
        shutil.copy(HERE / "libplace" / name, "/usr/lib")
    shutil.copy(HERE / "probe", "/usr/local/bin/engine")
    write(
        "/etc/containerd/config.toml",
        """version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "localhost/pause:latest"
        cni.bin_dir = "/usr/lib/cni"
        """,
    )
    network = {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.1.0.0/24"}}
    write("/etc/cni/net.d/pods.conf", json.dumps({"cniVersion": "0.4.0", "name": "pods"} | network))


class Docker(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        write("/etc/docker/daemon.json", '{"iptables": false}')
        # The emulated machine has no AppArmor tools, which Docker wants if it sees AppArmor.
        sh("umount /sys/kernel/security")
        sh(f"systemctl start docker; docker load -i {HERE}/images.tar")
        Path("/tmp/build-dist").mkdir(exist_ok=True)
        shutil.copy(HERE / "libplace-image.tar", "/tmp/build-dist")
        sh(recipe("Containers"), cwd="/tmp")

    def docker_run(self, image, options=""):
        return sh(recipe("docker run", image).replace("docker run", f"docker run {options}"))

    def test_run_sizes_onnx_runtime(self):
        self.assertEqual(sh("docker run --cpus 2 localhost/model"), "4")
        self.assertEqual(self.docker_run("model"), "2")

    def test_run_keeps_the_images_preloads_and_starts_musl(self):
        self.assertEqual(sh("docker run --cpus 2 localhost/openmp"), "4 zlib bzip2")
        self.assertEqual(self.docker_run("openmp"), "2 zlib bzip2")
        self.assertEqual(self.docker_run("musl"), "1")

    def test_run_with_every_restriction(self):
        self.assertIn("name=seccomp,profile=default", sh("docker info -f {{.SecurityOptions}}"))
        options = "--read-only --cap-drop ALL --user 4321:4321 --security-opt no-new-privileges"
        self.assertEqual(self.docker_run("model", options), "2")

    def test_dockerfile(self):
        for image, expected in (("openmp", "3 zlib bzip2"), ("musl", "1")):
            sh("docker build -t built -", input=recipe("Dockerfile", image))
            self.assertEqual(sh("docker run --cpus 3 built"), expected)

    def test_compose(self):
        for image, expected in (("openmp", "2 zlib bzip2"), ("musl", "1")):
            with tempfile.TemporaryDirectory() as folder:
                write(f"{folder}/compose.yaml", recipe("Compose", image))
                said = sh("docker-compose -p test up --no-color", cwd=folder)
                self.assertIn(f"| {expected}\n", said)


class Kubelet(unittest.TestCase):
    def test_pod_that_the_api_server_returned(self):
        pod = json.loads((HERE / "pod.json").read_text())
        # A kubelet with no API server refuses a pod that names an account.
        del pod["spec"]["serviceAccount"], pod["spec"]["serviceAccountName"]
        write("/etc/pods/pod.json", json.dumps(pod))
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "staticPodPath": "/etc/pods",
            "authentication": {"webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "enableServer": False,
            "makeIPTablesUtilChains": False,
            "seccompDefault": True,
            "resolvConf": "",
        }
        write("/etc/kubelet.json", json.dumps(settings))
        sh("systemctl start containerd")
        for archive in ("images.tar", "libplace-image.tar"):
            sh(f"ctr -n k8s.io images import {HERE / archive}")
        sh(f"systemd-run -u kubelet {HERE}/kubelet --config /etc/kubelet.json")
        self.addCleanup(sh, "systemctl stop kubelet")

        def printed(container):
            logs = Path("/var/log/pods").glob(f"*/{container}/0.log")
            return [line for log in logs for line in re.findall("stdout F (.*)", log.read_text())]

        self.assertEqual(eventually(lambda: printed("model"), "kubelet"), ["2"])
        self.assertEqual(eventually(lambda: printed("openmp"), "kubelet"), ["2 zlib bzip2"])
        self.assertEqual(eventually(lambda: printed("musl"), "kubelet"), ["1"])


class Services(unittest.TestCase):
    def test_systemd(self):
        write(
            "/etc/systemd/system/engine.service",
            "[Service]\nType=oneshot\nExecStart=/usr/local/bin/engine\nDynamicUser=yes\n"
            "SystemCallFilter=@system-service\nStandardOutput=append:/run/engine\n",
        )
        sh("systemctl daemon-reload; systemctl start engine")
        write("/etc/systemd/system/engine.service.d/override.conf", recipe("systemd"))
        sh("systemctl daemon-reload; systemctl start engine")
        write(
            "/etc/systemd/system/engine.service.d/strict.conf",
            "[Service]\nSystemCallFilter=~@privileged @resources\nStandardError=null\n"
            "Environment=PLACE_PROCESS=engine PLACE_HOST_CPUS=1\n",
        )
        sh("systemctl daemon-reload; systemctl start engine")
        self.assertEqual(Path("/run/engine").read_text().split(), ["4", "2", "2"])

    def test_slurm(self):
        write(
            "/etc/slurm/slurm.conf",
            """ClusterName=test
            SlurmctldHost=localhost
            SlurmUser=slurm
            MessageTimeout=100
            StateSaveLocation=/var/lib/slurm/slurmctld
            SlurmdSpoolDir=/var/lib/slurm/slurmd
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/affinity
            SelectType=select/cons_tres
            SelectTypeParameters=CR_Core
            NodeName=localhost CPUs=4 CoresPerSocket=4
            PartitionName=all Nodes=ALL Default=YES
            """,
        )
        sh("systemctl start dbus munge slurmctld slurmd")
        self.addCleanup(sh, "systemctl stop slurmd slurmctld")
        eventually(lambda: sh("sinfo -h -o %t || :") == "idle", "slurmctld")
        bound = recipe("Slurm")
        for command in (bound, bound.replace("srun", "srun --cpu-bind=none")):
            self.assertEqual(sh(command, cwd="/usr/local/bin").split(), ["2", "2"], command)


if __name__ == "__main__":
    unittest.main()
