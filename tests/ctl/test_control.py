"""placectl run, status, on and off, and the socket behind them."""

import contextlib
import os
import shutil
import signal
import socket
import sys
import tempfile
import unittest
from pathlib import Path

from support import (
    AUX,
    BUILD,
    HELD,
    LIBRARY,
    PLACECTL,
    PRELOAD,
    ROOT,
    STUB,
    await_masks,
    ctl,
    ctl_json,
    eventually,
    live_stub,
    mask_of,
    read_until,
    run,
    started,
    use_two_cores,
)

A, B = use_two_cores()
NOBODY = 65534
GATE = LIBRARY.with_name("libplace-gate.so")
COMMANDS = "doctor run attach tune ab status top metrics set on off trace plan capture"
needs_root = unittest.skipIf(os.geteuid(), "needs root")


def address(pid):
    return f"\0libplace/{os.stat('/proc/self/ns/pid').st_ino}/{pid}"


def listens(pid):
    return address(pid)[1:] + "\n" in Path("/proc/net/unix").read_text()


def connect(pid):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(20)
    client.connect(address(pid))
    return client


def python(source, env=None):
    return started([sys.executable, "-c", f"{source}\nprint('ready', flush=True)\ninput()"], env)


class RunTest(unittest.TestCase):
    def test_environment(self):
        env = {"LD_PRELOAD": "libm.so.6", "PLACE_HOST_CPUS": "off"}
        lines = ctl("run", "--", "env", env=env).stdout.splitlines()
        self.assertIn(f"LD_PRELOAD=libm.so.6:{GATE}", lines)
        ours = {line for line in lines if line.startswith("PLACE_")}
        self.assertEqual(ours, {"PLACE_HOST_CPUS=off", "PLACE_DEFAULT=auto"})
        self.assertIn(f"LD_PRELOAD={GATE}\n", ctl("run", PLACECTL, "run", "env").stdout)

    def test_default_that_the_user_set_stays(self):
        output = ctl("run", "--", "env", env={"PLACE_DEFAULT": "off"}).stdout
        ours = [line for line in output.splitlines() if line.startswith("PLACE_")]
        self.assertEqual(ours, ["PLACE_DEFAULT=off"])

    def test_blank_variables_count_as_unset(self):
        env = {"PLACE_DEFAULT": " ", "PLACE_THREADS": "", "PLACE_HOST_CPUS": "off"}
        with live_stub(env=env, program=(PLACECTL, "run", STUB)) as stub:
            settings = ctl("set", stub.pid).stdout.split()
        for setting in ("THREADS=auto", "WAIT=auto", "AUX_CPUS=auto", "HOST_CPUS=off"):
            self.assertIn(f"PLACE_{setting}", settings)

    def test_it_becomes_the_command(self):
        ctl("run", "sh", "-c", "exit 7", status=7)
        ctl("run", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.assertIn("cannot run absent", ctl("run", "absent", status=127).stderr)
        self.assertIn(
            "PLACE_AUX_CPUS", ctl("run", "true", env={"PLACE_AUX_CPUS": 8000}, status=2).stderr
        )

    def test_warns_of_what_takes_no_preload(self):
        self.assertIn("statically linked", ctl("run", BUILD / "static-program").stderr)
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copy("/bin/true", folder)
            os.chmod(copy, 0o4755)
            self.assertIn("setuid", ctl("run", copy).stderr)

    def test_prefix_with_a_space(self):
        with tempfile.TemporaryDirectory(suffix=" x") as prefix:
            run(["cmake", "--install", BUILD, "--prefix", prefix])
            maps = run([f"{prefix}/bin/placectl", "run", "cat", "/proc/self/maps"], cwd="/")
            self.assertIn(f"{prefix}/lib/libplace.so", maps.stdout)


class StatusTest(unittest.TestCase):
    def test_status_agrees_with_the_kernel(self):
        with live_stub(env=HELD) as stub:
            await_masks(dict.fromkeys(stub.tids["helper"] + stub.tids["driver"], [B]))
            status = ctl_json("status", stub.pid)
            threads = {thread["tid"]: thread for thread in status["threads"]}
            self.assertTrue(status["enabled"])
            self.assertEqual(set(threads), set(map(int, os.listdir(f"/proc/{stub.pid}/task"))))
            host = threads.pop(stub.pid)
            self.assertEqual((host["role"], host["cpus"]), ("host", [A]))
            eventually(lambda: ctl_json("status", stub.pid)["threads"][0]["load"] > 0)
            helpers = [t for t in threads.values() if t["name"] != "libplace"]
            self.assertEqual({(t["role"], *t["cpus"]) for t in helpers}, {("helper", B)})
            self.assertRegex(
                ctl("status", stub.pid).stdout, r"cuda-EvtHandlr +helper .*\(event_handler\)"
            )
            self.assertIn(stub.pid, [p["pid"] for p in ctl_json("status")["processes"]])
            self.assertIn(f"{stub.pid}  stub-engine", ctl("status").stdout)

    def test_table_fits_folds_and_marks_what_was_moved(self):
        shell = ("sh", "-c", '"$0" "$@"; true', STUB)
        with live_stub("--sleepers", 40, env=HELD, program=shell) as launcher:
            eventually(lambda: all(mask_of(tid) == [B] for tid in launcher.tids["helper"]))
            result = ctl("status", launcher.pid, env={"COLUMNS": 80})
            wide = ctl("status", launcher.pid, "--all").stdout
        self.assertIn(f"has started the engine {launcher.tids['host'][0]}", result.stderr)
        self.assertLessEqual(max(map(len, result.stdout.splitlines())), 80)
        self.assertRegex(result.stdout, rf"(?s)helper +{B}\* .*% +\d+ +40\n.*\* set by libplace")
        self.assertGreater(len(wide.splitlines()), 45)
        self.assertNotIn("(_Z", wide)

    def test_process_setting_that_matches_nothing_is_named(self):
        with started([PLACECTL, "run", "cat"], {"PLACE_PROCESS": "dog"}) as cat:
            self.assertIn("PLACE_PROCESS=dog does not match cat", cat.stderr.readline())
            eventually(lambda: "=dog" in ctl("status", cat.pid, status=1).stderr)

    def test_bash_completes_commands_and_options(self):
        script = '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1));'
        script += '_placectl "$1"; echo "${COMPREPLY[*]}"'
        for words, expected in (([""], COMMANDS), (["tune", "--b"], "--budget")):
            command = ["bash", "-c", script, ROOT / "scripts/completions/placectl.bash", PLACECTL]
            self.assertEqual(run([*command, *words]).stdout.strip(), expected)

    def test_names_stay_text(self):
        source = f"import os\nos.sched_setaffinity(0, [{A}])\n"
        source += "open('/proc/self/comm', 'wb').write(b'\\x1b[2J\"\\n) \\xff')"
        with python(source, AUX) as engine:
            read_until(engine, "ready")
            eventually(lambda: not ctl("on", engine.pid, status=None).returncode)
            self.assertEqual(
                ctl_json("status", engine.pid)["threads"][0]["name"], '\x1b[2J"\n) \ufffd'
            )
            self.assertIn(r'\x1b[2J"\x0a) \xff', ctl("status", engine.pid).stdout)

    def test_switch(self):
        with live_stub(env={**PRELOAD, "PLACE_RULES": "helper:name=cuda*"}) as stub:
            self.assertFalse(ctl_json("status", stub.pid)["enabled"])
            for word, cpu in (("on", B), ("off", A), ("off", A), ("on", B)):
                ctl(word, stub.pid)
                self.assertEqual([mask_of(tid) for tid in stub.tids["driver"]], [[cpu]] * 2)

    def test_errors(self):
        with started(["cat"]) as plain, started(["cat"], PRELOAD) as inert, live_stub() as stub:
            for command in (["status"], ["on"], ["off"], ["trace"], ["ab", "--pid"]):
                tail = ["--", "true"] if command[0] == "ab" else []
                for pid, cause, status in (
                    (2**31 - 1, "no process", 1),
                    (plain.pid, "not running under libplace", 1),
                    (inert.pid, "not listening", 1),
                    (stub.tids["helper"][0], "is a thread", 1),
                    ("12x", "not a PID", 2),
                ):
                    self.assertIn(cause, ctl(*command, pid, *tail, status=status).stderr)

    def test_help_and_wrong_flags(self):
        for command in COMMANDS.split():
            text = ctl(command, "--help").stdout
            self.assertIn("Examples:", text)
            self.assertLessEqual(max(map(len, text.splitlines())), 80)
            self.assertIn("--bogus", ctl(command, "--bogus", status=2).stderr)
        self.assertIn("unknown command", ctl("bogus", status=2).stderr)
        self.assertIn("needs a PID", ctl("on", status=2).stderr)


class SocketTest(unittest.TestCase):
    def test_bad_clients_do_no_harm(self):
        with (
            live_stub("--sleepers", 1500, "--warmup-ms", 0, env=HELD) as stub,
            contextlib.ExitStack() as clients,
        ):
            eventually(lambda: listens(stub.pid))
            for message in [b"", b"sta", b"status\n", b"\xff\0" * 4000, b"offx\n"] * 6:
                with contextlib.suppress(ConnectionError):
                    clients.enter_context(connect(stub.pid)).send(message)
            with connect(stub.pid) as hasty:
                hasty.send(b"status\n")
            eventually(lambda: mask_of(stub.tids["helper"][0]) == [B])
            self.assertTrue(ctl_json("status", stub.pid)["enabled"])

    def test_request_that_timed_out_has_no_later_effect(self):
        with live_stub() as stub:
            os.kill(stub.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, stub.pid, os.WSTOPPED)
            self.assertIn("did not answer", ctl("off", stub.pid, status=1).stderr)
            os.kill(stub.pid, signal.SIGCONT)
            for _ in range(3):
                self.assertTrue(ctl_json("status", stub.pid)["enabled"])

    def test_nothing_is_left_after_kill(self):
        with live_stub() as stub:
            eventually(lambda: listens(stub.pid))
        self.assertFalse(listens(stub.pid))

    @needs_root
    def test_another_user_is_refused(self):
        with live_stub() as stub, tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            result = run([shutil.copy(PLACECTL, folder), "off", stub.pid], status=1, user=NOBODY)
            self.assertIn("another user", result.stderr)
            os.seteuid(NOBODY)
            try:
                client = connect(stub.pid)
            finally:
                os.seteuid(0)
            with client:
                self.assertIn(b"another user", client.recv(100))
            self.assertTrue(ctl_json("status", stub.pid)["enabled"])

    def test_engine_in_a_container(self):
        box = ["unshare", "--pid", "--net", "--fork", "--mount-proc"]
        if run([*box, "true"], status=None).returncode:
            self.skipTest("namespaces are not allowed here")
        with live_stub(
            env={}, program=[*box, "env", f"LD_PRELOAD={LIBRARY}", "PLACE_LOG=warn", STUB]
        ) as outer:
            pid = next(
                p["pid"]
                for p in ctl_json("status")["processes"]
                if os.getpgid(p["pid"]) == outer.pid
            )
            ctl("on", pid)
            threads = ctl_json("status", pid)["threads"]
            handler = next(t["tid"] for t in threads if t["name"] == "cuda-EvtHandlr")
            self.assertEqual(threads[0]["tid"], pid)
            await_masks({handler: [B]})
