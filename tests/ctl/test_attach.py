"""placectl attach, judged by the kernel's masks."""

import contextlib
import os
import shutil
import signal
import tempfile
import time
import unittest

from support import (
    PLACECTL,
    await_masks,
    ctl,
    eventually,
    live_stub,
    mask_of,
    run,
    started,
    use_two_cores,
)
from test_doctor import team

A, B = use_two_cores()


def masks(pid):
    return {tid: mask_of(tid) for tid in os.listdir(f"/proc/{pid}/task")}


@contextlib.contextmanager
def attached(pid, env=None):
    with started([PLACECTL, "attach", pid], env) as tool:
        while "cannot be changed" not in (line := tool.stderr.readline()):
            assert line, "attach ended"
        yield tool


class AttachTest(unittest.TestCase):
    def test_helpers_are_moved_and_every_mask_is_restored(self):
        for number, options in ((signal.SIGINT, ()), (signal.SIGTERM, ("--off-main",))):
            with self.subTest(options), live_stub(*options, env={}) as stub:
                before, (host,) = masks(stub.pid), stub.tids["host"]
                with attached(stub.pid) as tool:
                    wanted = {host: [A]} | dict.fromkeys(stub.tids["helper"], [B])
                    await_masks(wanted)
                    tool.send_signal(number)
                    self.assertEqual(tool.wait(20), 0)
                self.assertEqual(masks(stub.pid), before)

    def test_pin_is_undone_after_any_signal(self):
        # The host sleeps: a busy one loses its pin on a busy machine.
        for number in (signal.SIGUSR1, signal.SIGKILL):
            with started(["cat"]) as cat, attached(cat.pid, {"PLACE_HOST_CPUS": B}) as tool:
                eventually(lambda: mask_of(cat.pid) == [B])
                os.killpg(tool.pid, number)
                eventually(lambda: mask_of(cat.pid) == [A, B])

    def test_host_that_starts_brief_workers_is_not_pinned(self):
        with team() as engine, attached(engine.pid):
            for _ in range(25):
                time.sleep(0.1)
                self.assertEqual(mask_of(engine.pid), [A, B])

    def test_target_ends(self):
        with live_stub(env={}) as stub, attached(stub.pid) as tool:
            self.assertIn("another placectl attach", ctl("attach", stub.pid, status=1).stderr)
            stub.kill()
            self.assertEqual(tool.wait(20), 0)
            self.assertIn("has ended", tool.stderr.read())

    def test_placed_process_is_refused(self):
        with live_stub() as stub:
            self.assertIn("libplace already", ctl("attach", stub.pid, status=1).stderr)

    @unittest.skipIf(os.geteuid(), "needs root, to become another user")
    def test_missing_permission_is_named(self):
        with started(["cat"]) as other, tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            command = [shutil.copy(PLACECTL, folder), "attach", other.pid]
            self.assertIn("CAP_SYS_NICE", run(command, status=1, user=65534).stderr)
