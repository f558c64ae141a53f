"""PyTorch on the CPU, unmodified, and torchrun."""

import re
import unittest

import servers
from checks import RUN, A, B, Resizing
from engines import HERE, program
from support import parse_list, run

START = "import os, sys, threading, torch\nx = torch.ones(256, 256)\nx @ x\n"


def python(code, env=None):
    return run([*RUN, program("pytorch", "python"), "-c", code], env).stdout.split()


def torchrun(env):
    launcher = [program("pytorch", "torchrun"), "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    output = run([*RUN, *launcher, HERE / "run_rank.py"], env).stdout
    return sorted(re.findall(r"cpus (\S+) threads (\d+)", output))


class PytorchTest(Resizing, unittest.TestCase):
    serve = staticmethod(servers.pytorch)
    TOKENS = 20

    def test_other_threads_and_forked_workers(self):
        code = """
def count():
    x @ x
    print(torch.get_num_threads(), flush=True)
thread = threading.Thread(target=count)
thread.start()
thread.join()
if not os.fork():
    torch.set_num_threads(8)
    count()
    os._exit(0)
os.wait()
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 1}), ["1", "1"])

    def test_saved_and_restored_count_stays_the_programs(self):
        code = f"""
saved = torch.get_num_threads()
torch.set_num_threads(5)
torch.set_num_threads(saved)
for _ in range(200):
    x @ x
os.system("{RUN[0]} off %d" % os.getpid())
x @ x
print(saved, torch.get_num_threads())
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 1}), ["1", "2"])

    def test_another_threads_count_is_its_own(self):
        code = """
def pin_memory():
    torch.set_num_threads(1)
    x @ x
thread = threading.Thread(target=pin_memory)
thread.start()
thread.join()
x @ x
print(torch.get_num_threads())
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 2}), ["2"])

    def test_forked_worker_that_asks_for_one_thread_gets_one(self):
        code = f"""
torch.get_num_threads()
for _ in range(200):
    x @ x
os.system("{RUN[0]} off %d" % os.getpid())
if not os.fork():
    torch.set_num_threads(1)
    x @ x
    print(torch.get_num_threads(), flush=True)
    os._exit(0)
os.wait()
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 1}), ["1"])

    def test_count_does_not_change_inside_an_operator(self):
        code = f"""
for _ in range(200):
    x @ x
def hook(gradient):
    os.system("{RUN[0]} off %d" % os.getpid())
    x @ x @ x
def later_hook(gradient):
    print(torch.get_num_threads())
first = torch.ones(4, requires_grad=True)
second = first * 2
first.register_hook(later_hook)
second.register_hook(hook)
second.sum().backward()
x @ x
print(torch.get_num_threads())
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 1}), ["1", "2"])

    def test_compiled_code_never_loses_threads(self):
        code = f"""
for _ in range(400):
    x @ x
os.system("{RUN[0]} off %d" % os.getpid())
x @ x
import torch._inductor.compile_fx
os.system("{RUN[0]} on %d" % os.getpid())
x @ x
print(torch.get_num_threads())
"""
        self.assertEqual(python(START + code, {"PLACE_THREADS": 1}), ["2"])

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
