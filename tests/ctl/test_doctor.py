"""placectl doctor, on processes that do not have the library.

The machine may be busy, so a test looks for its own finding among any others. That a healthy
engine has none is tested in tests/unit/findings.c.
"""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import loads
from support import (
    BUILD,
    PLACECTL,
    ROOT,
    STUB,
    ctl,
    ctl_json,
    eventually,
    eventually_if_idle,
    live_stub,
    mask_of,
    read_until,
    started,
    use_two_cores,
)

A, B = use_two_cores()
TEAM = """import ctypes, sys
ggml, graph = ctypes.CDLL(sys.argv[1]), (ctypes.c_int * 16)(10, 2400)
sys.stdout.write("ready\\n")
sys.stdout.flush()
while True:
    ggml.ggml_backend_compute(graph, 2, None)"""
GGML = BUILD / "stand-in/libggml-cpu.so"
CONTAINER, POD = "0123456789abcdef" * 4, "11111111-2222-3333-4444-55555555aaaa"


@contextlib.contextmanager
def team(*before, library=GGML, env=None, prelude=""):
    command = [*before, sys.executable, "-c", prelude + TEAM, library, "--api-key", "hush"]
    with started(command, env) as engine:
        read_until(engine, "ready")
        yield engine


@contextlib.contextmanager
def container(cpus, pod_group, group):
    """The cgroups that a kubelet would make, with a quota above them."""
    with loads.quota(cpus) as quota:
        inner = quota.group / pod_group / group
        inner.mkdir(parents=True)
        try:
            yield (*quota[:-1], inner / "cgroup.procs")
        finally:
            eventually(lambda: not (inner / "cgroup.procs").read_text())
            for folder in (inner, inner.parent):
                eventually(lambda folder=folder: remove(folder))


def remove(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


def findings(*words, **options):
    return ctl_json("doctor", *words, **options)["findings"]


def find(expected, *words, pid=None):
    def look():
        found = [it for it in findings(*words) if it["id"] == expected]
        return [it for it in found if pid in (None, *it["pids"])]

    return eventually(look, 60)[0]


class DoctorTest(unittest.TestCase):
    def test_mask_with_no_pid_given(self):
        with team("taskset", "-c", A) as engine:
            finding = find("too-many-threads", pid=engine.pid)
            self.assertEqual(mask_of(engine.pid), [A])
        self.assertIn("2 busy threads share 1 CPU", finding["evidence"])
        self.assertEqual(finding["fix"], "placectl run -- COMMAND")

    def test_no_command_shows_an_engines_arguments(self):
        with team("taskset", "-c", A), team(PLACECTL, "run"):
            for command in (["doctor"], ["doctor", "--json"], ["status"], ["top"], ["metrics"]):
                self.assertNotRegex(ctl(*command).stdout, "hush|api-key|ctypes")

    def test_count_that_the_user_set_is_changed_by_hand(self):
        with tempfile.TemporaryDirectory(dir=BUILD) as folder, loads.quota(0.1) as quota:
            openmp = shutil.copy(GGML, f"{folder}/libgomp.so.1")
            with team(*quota, library=openmp, env={"OMP_NUM_THREADS_ALL": 2}) as engine:
                finding = find("throttled", engine.pid)
        self.assertIn("quota of 0.1 CPUs", finding["evidence"])
        self.assertEqual(finding["fix"], "OMP_NUM_THREADS_ALL=1 COMMAND")

    def test_nothing_is_promised_for_a_ggml_that_may_be_a_fork(self):
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            fork = shutil.copy(GGML, f"{folder}/libggml.so")
            with team("taskset", "-c", A, library=fork) as engine:
                self.assertEqual(find("too-many-threads", engine.pid)["fix"], "# set it to 1")

    def test_workers_in_a_pod_are_one_finding(self):
        """Under the names that systemd's driver gives, and then under those of cgroupfs's."""
        master = "import os\nif os.fork() and os.fork():\n    os.wait()\n"
        for groups in (
            (f"kubepods-pod{POD.replace('-', '_')}.slice", f"cri-containerd-{CONTAINER}.scope"),
            (f"pod{POD}", CONTAINER),
        ):
            with container(0.2, *groups) as inside, team(*inside, prelude=master) as service:

                def together():
                    seen = ctl_json("doctor")
                    ours = [it for it in seen["engines"] if it["pod"] == POD]
                    pids = [it["pid"] for it in ours]
                    found = [it for it in seen["findings"] if it["pid"] in pids]
                    found = [it["pids"] for it in found if it["id"] == "throttled"]
                    return len(pids) == 2 and found == [pids] and ours

                self.assertEqual(eventually(together, 60)[0]["container"], CONTAINER[:12])
                words = rf"and 1 more worker\).*\n  in container {CONTAINER[:12]} in pod {POD}\n"
                eventually(
                    lambda words=words: re.search(words, ctl("doctor", service.pid).stdout), 60
                )

    def test_worker_that_yields_while_it_waits(self):
        source = """import hashlib, os, threading
threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 2**31 - 1)).start()
print("ready", flush=True)
while True:
    os.sched_yield()"""
        with started(["taskset", "-c", A, sys.executable, "-c", source]) as engine:
            read_until(engine, "ready")
            self.assertIn("2 busy threads", find("too-many-threads", engine.pid)["evidence"])

    def test_neighbour_by_the_launchers_pid(self):
        launcher = ["sh", "-c", '"$@"; true', "sh"]
        with loads.neighbour(), team(*launcher) as engine:
            finding = find("busy-neighbour", engine.pid)
        self.assertNotEqual(finding["pid"], engine.pid)
        self.assertRegex(finding["evidence"], "^Other programs(, above all .*,)? use")

    def test_server_that_works_a_little_stands_for_its_runner(self):
        server = """import os, time
if os.fork():
    while True:
        time.sleep(0.03)
        end = time.thread_time() + 0.01
        while time.thread_time() < end:
            pass
"""
        with team(prelude=server) as engine:
            seen = eventually(lambda: ctl_json("doctor", engine.pid)["engines"])
        self.assertNotIn(engine.pid, [it["pid"] for it in seen])

    def alone_helpers_on_the_hosts_cpu_by_name(self):
        with live_stub(env={}, program=("bash", "-c", 'exec -a doctored "$0" "$@"', STUB)) as stub:
            found = eventually_if_idle(
                lambda: [it for it in findings("doctored") if it["id"] == "shared-cpu"], 8
            )
        self.assertEqual(found[0]["fix"], f"placectl attach {stub.pid}")

    def test_idle_engine_and_a_governor(self):
        machine = (ROOT / "fixtures/ryzen-7-5800x3d/machine.txt").read_text()
        governor = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor = powersave"
        with started(["cat"]) as idle, tempfile.TemporaryDirectory() as folder:
            Path(folder, "m").write_text(machine.replace("\nend", f"\n{governor}\nend"))
            text = ctl("doctor", idle.pid, env={"PLACE_SYSROOT": f"{folder}/m"}).stdout
        self.assertRegex(text, r"(?s)1\. idle.*request.*\d\. power-saving.*scaling_governor")

    def test_model_that_is_read_from_the_disk(self):
        source = """import mmap, os, sys
with open(sys.argv[1], "rb") as file:
    print("ready", flush=True)
    while True:
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as model:
            model.madvise(mmap.MADV_RANDOM)
            model[::4096]
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)"""
        with tempfile.NamedTemporaryFile(dir=BUILD) as model:
            model.write(b"x" * 2**20)
            model.flush()
            os.fsync(model.fileno())
            with started([sys.executable, "-c", source, model.name]) as engine:
                read_until(engine, "ready")
                findings(engine.pid)
                stat = Path(f"/proc/{engine.pid}/stat").read_text().rpartition(")")[2].split()
                if int(stat[9]) < 100:
                    self.skipTest("this file system keeps its files in memory")
                self.assertIn("from the disk", find("paging", engine.pid)["evidence"])

    def test_errors(self):
        self.assertIn("no process", ctl("doctor", 2**31 - 1, status=1).stderr)
        self.assertIn("no process has that name", ctl("doctor", "absent", status=2).stderr)
        twin = ["bash", "-c", "exec -a doctors-twin cat"]
        with started(twin) as first, started(twin):
            eventually(lambda: str(first.pid) in ctl("doctor", "doctors-twin", status=None).stderr)
