"""placectl and the library beside processes that mean them no good. The cases that need a second
user are in tests/vm/trust.c."""

import contextlib
import ctypes
import os
import shutil
import socket
import sys
import tempfile
import unittest
from pathlib import Path

from support import AUX, STUB, ctl, ctl_json, eventually, live_stub, read_until, run, started
from test_control import address, connect

# Listens as the library would, and answers every request with its first argument.
IMPOSTOR = """import mmap, os, socket, sys, time
answer, pause = sys.argv[1].replace("PID", str(os.getpid())), float(sys.argv[2])
files = [mmap.mmap(os.open(path, os.O_RDWR), 0) for path in sys.argv[3:]]
listener = socket.socket(socket.AF_UNIX)
listener.bind(f"\\0libplace/{os.stat('/proc/self/ns/pid').st_ino}/{os.getpid()}")
listener.listen()
print("ready", flush=True)
while client := listener.accept()[0]:
    client.recv(1000)
    for part in answer if pause else [answer]:
        client.sendall(part.encode())
        time.sleep(pause)
    client.close()"""
FORKS = """import os, threading
threading.Thread(target=threading.Event().wait).start()
print("ready", flush=True)
input()
if not os.fork():
    threading.Thread(target=threading.Event().wait).start()
    print(os.getpid(), flush=True)
input()"""


@contextlib.contextmanager
def impostor(answer, *mapped, pause=0):
    with started([sys.executable, "-c", IMPOSTOR, answer, pause, *mapped]) as process:
        read_until(process, "ready")
        yield process


def naming(path, offset=0, threads=1):
    thread = f"thread\tPID\thost\t0\t0\t0\tsite\twhy\t{path}\t{offset}\t\t0\t0\n"
    return f"state\t1\t1\t0\n{thread * threads}end\n"


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)


class ImpostorTest(InFolder):
    def test_answer_that_trickles_has_a_deadline(self):
        with impostor("x" * 1000, pause=0.5) as slow:
            self.assertIn("did not answer", ctl("off", slow.pid, status=1, timeout=60).stderr)

    def test_file_that_it_names_is_not_opened(self):
        os.mkfifo(self.folder / "fifo")
        shutil.copy(STUB, self.folder / "private")
        libc = ctypes.CDLL(None)
        events = libc.inotify_init1(os.O_NONBLOCK)
        self.addCleanup(os.close, events)
        in_open = 0x20
        self.assertGreater(libc.inotify_add_watch(events, bytes(self.folder), in_open), 0)
        # Before Linux 6.10, O_PATH counts as an open here.
        os.close(os.open(self.folder / "fifo", os.O_PATH))
        with contextlib.suppress(BlockingIOError):
            os.read(events, 4096)
            self.skipTest("inotify reports O_PATH")
        for name in ("fifo", "private"):
            with impostor(naming(self.folder / name)) as engine:
                self.assertEqual(ctl_json("status", engine.pid)["threads"][0]["symbol"], "")
            self.assertRaises(BlockingIOError, os.read, events, 4096)

    def test_symbols_come_only_from_files_that_it_has_mapped(self):
        copy = shutil.copy(STUB, self.folder)
        main = next(line for line in run(["nm", copy]).stdout.splitlines() if line[-5:] == " main")
        for mapped, symbol in (([copy], "main"), ([], "")):
            with impostor(naming(copy, int(main.split()[0], 16)), *mapped) as engine:
                self.assertEqual(ctl_json("status", engine.pid)["threads"][0]["symbol"], symbol)

    def test_it_cannot_claim_more_threads_than_it_has(self):
        with impostor(naming("", threads=1000)) as engine:
            self.assertEqual(len(ctl_json("status", engine.pid)["threads"]), 1)


class NameTest(unittest.TestCase):
    def test_another_process_on_the_address_is_not_believed(self):
        with started(["cat"]) as plain, socket.socket(socket.AF_UNIX) as other:
            other.bind(address(plain.pid))
            other.listen()
            self.assertIn(f"held by process {os.getpid()}", ctl("on", plain.pid, status=1).stderr)

    def test_taken_names_do_not_block_an_engine(self):
        with (
            started(["sh", "-c", 'read x; exec "$0" --forever', STUB], AUX) as stub,
            contextlib.ExitStack() as held,
        ):
            for suffix in ("", "/0", "/ffff"):
                other = held.enter_context(socket.socket(socket.AF_UNIX))
                other.bind(address(stub.pid) + suffix)
                other.listen(0)  # its queue is full after one connection
            print(file=stub.stdin, flush=True)
            read_until(stub, "ready")
            for _ in range(2):
                ctl("off", stub.pid)
                self.assertFalse(ctl_json("status", stub.pid)["enabled"])
                ctl("on", stub.pid)
                held.close()


class TrialTest(unittest.TestCase):
    def begin(self, pid):
        client = connect(pid)
        self.addCleanup(client.close)
        with client.makefile() as answers:
            for request in (b"trial\n", b"set\tPLACE_THREADS=1\n"):
                client.send(request)
                self.assertIn("setting", "".join(iter(answers.readline, "end\n")))
        return client

    def test_other_clients_cannot_crowd_it_out(self):
        with live_stub() as stub, contextlib.ExitStack() as others:
            trial = self.begin(stub.pid)
            for _ in range(20):
                others.enter_context(connect(stub.pid))
            self.assertIn("PLACE_THREADS=1", ctl("set", stub.pid).stdout)
            trial.close()
            self.assertIn("PLACE_THREADS=off", ctl("set", stub.pid).stdout)

    def test_forked_child_has_the_settings_from_before(self):
        with started([sys.executable, "-c", FORKS], AUX) as parent:
            read_until(parent, "ready")
            eventually(lambda: not ctl("on", parent.pid, status=None).returncode)
            self.begin(parent.pid)
            print(file=parent.stdin, flush=True)
            child = int(parent.stdout.readline())
            self.assertIn("THREADS=off", eventually(lambda: ctl("set", child, status=None).stdout))


class LogTest(InFolder):
    def test_fifo_never_holds_the_program_up(self):
        fifo = self.folder / "log"
        os.mkfifo(fifo)
        env = AUX | {"PLACE_LOG": "debug", "PLACE_LOG_FILE": fifo}
        command = [STUB, "--tokens", 5, "--warmup-ms", 0]
        self.assertIn("nothing reads from it; using stderr", run(command, env).stderr)
        with open(os.open(fifo, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as full:
            while full.write(b"x" * 4096):
                pass
            self.assertIn("checksum", run(command, env).stdout)
