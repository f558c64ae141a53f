"""PyTorch on the CPU, unmodified, and torchrun."""

import re
import time
import unittest

import loads
import servers
from checks import A, B
from engines import HERE, program
from support import RUN, ctl_json, eventually, parse_list, run

START = "import os, threading, torch\nx = torch.ones(256, 256)\nx @ x\n"


def python(code, env=None, before=()):
    return run([*before, *RUN, program("pytorch", "python"), "-c", code], env).stdout.split()


def torchrun(env):
    launcher = [program("pytorch", "torchrun"), "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    output = run([*RUN, *launcher, HERE / "run_rank.py"], env).stdout
    return sorted(re.findall(r"cpus (\S+) threads (\d+)", output))


class PytorchTest(unittest.TestCase):
    def test_every_thread_and_forked_worker_keeps_its_count_under_a_quota(self):
        code = f"""
def count():
    x @ x
    print(torch.get_num_threads(), flush=True)
count()
os.system("{RUN[0]} off %d" % os.getpid())
thread = threading.Thread(target=count)
thread.start()
thread.join()
if not os.fork():
    count()
    os._exit(0)
os.wait()
print(any("NUM_THREADS" in name for name in os.environ))
"""
        with loads.quota(1) as quota:
            self.assertEqual(python(START + code, before=quota), ["2", "2", "2", "False"])

    def test_status_has_the_count_that_the_program_has_set(self):
        code = f"torch.set_num_threads(8)\nx @ x\nos.system('{RUN[0]} status %d' % os.getpid())"
        with loads.quota(1) as quota:
            shown = " ".join(python(START + code, before=quota))
        self.assertIn("1 of the 8 threads that PyTorch asked for (under a quota of 1 CPU", shown)

    def test_polling_naps_only_under_a_quota_that_is_enforced(self):
        code = """import resource, threading, time
threading.Thread(target=threading.Event().wait, daemon=True).start()
for _ in range(2):
    before, end = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw, time.monotonic() + 1
    while time.monotonic() < end:
        os.sched_yield()
print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before > 100)"""
        for cpus, env, naps in (
            (None, {}, False),
            (0.4, {}, True),
            (0.4, {"PLACE_WAIT": "off"}, False),
        ):
            with self.subTest(cpus=cpus, env=env), loads.quota(cpus) as quota:
                self.assertEqual(python(START + code, env=env, before=quota), [str(naps)])

    def test_count_that_the_program_or_its_user_sets_stays(self):
        show = "x @ x\nprint(torch.get_num_threads())"
        one = {"PLACE_THREADS": 1}
        self.assertEqual(python(f"{START}torch.set_num_threads(2)\n{show}", one), ["2"])
        self.assertEqual(python(START + show, one | {"OMP_NUM_THREADS": 2}), ["2"])

    def test_mkl_follows_openmps_setter(self):
        code = """import ctypes
openmp, mkl = ctypes.CDLL("libomp.so"), ctypes.CDLL("libmkl_rt.so.2")
print(mkl.MKL_Get_Max_Threads())
openmp.omp_set_num_threads(2)
print(mkl.MKL_Get_Max_Threads())"""
        self.assertEqual(python(code, {"PLACE_THREADS": 1}), ["1", "2"])

    def test_neighbour_changes_the_waiting_and_not_the_count(self):
        with servers.workload("pytorch", "pytorch", None, RUN) as server, loads.neighbour(2):

            def team():
                self.assertEqual(server.observe()["counts"], [2])
                server.requests(time.monotonic() + 0.3)
                busiest = ctl_json("status", server.pid)["teams"][0]
                return busiest["runtime"], busiest["now"], busiest["wait"]

            eventually(lambda: team() == ("PyTorch", 2, "sleep"), 60)

    def test_import_alone_starts_no_thread(self):
        code = "import os, torch; print(len(os.listdir('/proc/self/task')))"
        self.assertEqual(python(code), ["1"])

    def test_loader_workers_get_the_original_mask(self):
        log = run([*RUN, program("pytorch", "python"), HERE / "run_loader.py"]).stderr
        masks = re.findall(r"^loader (\S+)", log, re.M)
        self.assertEqual(list(map(parse_list, masks)), [[A, B]] * 2)

    def test_torchrun_ranks_get_a_core_and_a_thread_each(self):
        self.assertEqual(torchrun({}), [(str(A), "1"), (str(B), "1")])

    def test_torchrun_itself_sees_every_cpu(self):
        code = "import os; print(len(os.sched_getaffinity(0)))"
        for words, count in ((["torchrun"], "2"), ([], "1")):
            command = [*RUN, program("pytorch", "python"), "-c", code, *words]
            self.assertEqual(run(command, {"PLACE_WORKER_COUNT": 0}).stdout.strip(), count)
