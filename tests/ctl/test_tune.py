"""placectl tune, set and profiles. Scripts print the figures, so that nothing depends on timing."""

import contextlib
import json
import os
import signal
import sys
import tempfile
import time
import unittest
from functools import partial
from pathlib import Path

from support import (
    BUILD,
    PLACECTL,
    ROOT,
    await_masks,
    ctl,
    ctl_json,
    eventually,
    live_stub,
    mask_of,
    read_until,
    started,
    use_two_cores,
)

A, B = use_two_cores()
PEAK = 'n=${PLACE_THREADS:-16}; [ $n = auto ] && n=16; echo "$((200 - (n - 10) * (n - 10))) tok/s"'
METRIC = ("--metric", "([0-9]+) tok/s")


GGML = """import ctypes, sys, time
ggml, graph = ctypes.CDLL(sys.argv[1]), (ctypes.c_int * 16)(1, 10)
ggml.ggml_backend_compute(graph, 2, None)
print("ready", flush=True)
while not time.sleep(0.02):
    ggml.ggml_backend_compute(graph, 2, None)"""
SECRET = ("--api-key", "hunter2")


@contextlib.contextmanager
def live_ggml():
    command = [sys.executable, "-c", GGML, BUILD / "stand-in/libggml-cpu.so", *SECRET]
    with started([PLACECTL, "run", *command]) as engine:
        read_until(engine, "ready")
        eventually(lambda: not ctl("on", engine.pid, status=None).returncode)
        yield engine


def group_of(pid):
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid)


def on(machine):
    return {"PLACE_SYSROOT": ROOT / "fixtures" / machine / "machine.txt"}


def variables(*words, **options):
    lines = ctl("run", *words, "--", "env", **options).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines if line.startswith("PLACE_"))


class InFolder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.profile = Path(folder.name) / "fast.env"


class TuneTest(InFolder):
    def test_peak_is_found_confirmed_and_saved(self):
        command, env = ("--", "sh", "-c", PEAK), on("ryzen-7-5800x3d")
        result = ctl_json("tune", *METRIC, "--save", self.profile, *command, env=env)
        self.assertEqual((result["best"]["PLACE_THREADS"], result["verdict"]), ("10", "faster"))
        self.assertAlmostEqual(result["ratio"], 200 / 164)
        again = ctl("run", "--profile", self.profile, *command, env=env)
        self.assertEqual(again.stdout, "200 tok/s\n")
        self.assertNotIn("another", again.stderr)
        elsewhere = ctl("run", "--profile", self.profile, "true").stderr
        self.assertRegex(elsewhere, r"(?s)another machine .*16 CPUs.*another command \(sh\)")
        self.assertEqual(list(self.profile.parent.iterdir()), [self.profile])

    def test_fixed_setting_is_saved_only_if_it_clearly_beats_auto(self):
        for rate, threads in (103, "auto"), (130, "1"):
            script = f'echo "$([ "$PLACE_THREADS" = 1 ] && echo {rate} || echo 100) tok/s"'
            ctl("tune", *METRIC, "--save", self.profile, "sh", "-c", script)
            saved = self.profile.read_text()
            self.assertIn(f"PLACE_THREADS={threads}\n", saved)
            self.assertEqual(
                "1.30 times as fast as auto under the load of sh" in saved, rate == 130
            )

    def test_each_machine_gets_the_layouts_that_it_has(self):
        for machine, names in {
            "core-ultra-7-255h": ["no pins", "performance cores only", "all efficiency cores"],
            "ryzen-9900x": ["no pins", "SMT siblings too", "spread over dies"],
            "epyc-7452": ["no pins", "SMT siblings too", "one die first"],
            "xeon-4310": ["no pins", "SMT siblings too", "all sockets"],
        }.items():
            text = ctl("tune", *METRIC, "echo", "5 tok/s", env=on(machine)).stdout
            rows = [line[:38].strip() for line in text.splitlines() if "###" in line]
            self.assertEqual(
                {row.split(", ")[1] for row in rows if ", " in row},
                {*names, "idle workers sleep", "its own waiting"},
            )
            self.assertIn("No gain was shown", text)

    def test_slower_means_no_placement(self):
        script = 'echo "$([ "$PLACE_THREADS" ] && echo 5 || echo 9) tok/s"'
        result = ctl_json("tune", *METRIC, "sh", "-c", script)
        self.assertEqual((set(result["best"].values()), result["verdict"]), ({"off"}, "slower"))

    def test_hopeless_candidate_is_ended_and_the_budget_is_kept(self):
        script = '[ "$PLACE_THREADS" != 2 ] || exec sleep 60; echo 5 tok/s'
        result = ctl_json("tune", *METRIC, "sh", "-c", script, timeout=50)
        self.assertIn(0, [trial["figure"] for trial in result["trials"]])
        self.assertIn("--budget", ctl("tune", "--budget", 0.3, "sleep", 60, status=1).stderr)

    def test_interrupted_it_reports_what_it_has(self):
        script = 'echo >>"$0"; [ $(wc -l <"$0") -lt 4 ] || exec sleep 60; echo 5 tok/s'
        with started(
            [PLACECTL, "tune", "--json", *METRIC, "sh", "-c", script, self.profile]
        ) as tool:
            eventually(lambda: self.profile.exists() and len(self.profile.read_text()) == 4)
            tool.send_signal(signal.SIGINT)
            result = json.loads(tool.communicate(timeout=20)[0])
        self.assertEqual(tool.returncode, 128 + signal.SIGINT)
        self.assertEqual((len(result["trials"]), result["confirmed"]), (3, False))

    def test_live_engine_is_left_as_found_or_keeps_the_result(self):
        with live_ggml() as stub:
            ctl("set", stub.pid, f"PLACE_WORKER_CPUS={B},{A}")
            ctl("off", stub.pid)
            found = ctl("set", stub.pid).stdout
            load = f"{PLACECTL} set {stub.pid} | grep -q THREADS=1 && "
            load += (
                f"{PLACECTL} status {stub.pid} | grep -q 'is on' && echo 9 tok/s || echo 5 tok/s"
            )
            for keep in ((), ("--keep",)):
                result = ctl_json("tune", *METRIC, "--pid", stub.pid, *keep, "sh", "-c", load)
                self.assertEqual((result["best"]["PLACE_THREADS"], result["ratio"]), ("1", 1.8))
                self.assertEqual(ctl_json("status", stub.pid)["enabled"], bool(keep))
                self.assertIn("PLACE_THREADS=1" if keep else found, ctl("set", stub.pid).stdout)

    def test_waiting_is_searched(self):
        script = 'echo "$([ "$PLACE_WAIT" = sleep ] && echo 9 || echo 5) tok/s"'
        result = ctl_json("tune", *METRIC, "sh", "-c", script)
        self.assertEqual((result["best"]["PLACE_WAIT"], result["ratio"]), ("sleep", 1.8))

    def test_trial_count_ends_with_a_killed_tune(self):
        with live_ggml() as engine:
            found = ctl("set", engine.pid).stdout
            load = f"{PLACECTL} set {engine.pid} | grep -q THREADS=1 && exec sleep 60; true"
            with started([PLACECTL, "tune", "--pid", engine.pid, "sh", "-c", f"sleep 0.3; {load}"]):
                eventually(lambda: "PLACE_THREADS=1" in ctl("set", engine.pid).stdout)
            self.assertEqual(ctl("set", engine.pid).stdout, found)
            self.assertTrue(ctl_json("status", engine.pid)["enabled"])

    def test_counts_that_cannot_be_set_are_neither_compared_nor_saved(self):
        with live_stub(env={}, program=(PLACECTL, "run", BUILD / "stub-engine")) as stub:
            load = f"{PLACECTL} set {stub.pid} | grep -q THREADS=1 && echo 9 tok/s || echo 5 tok/s"
            words = (*METRIC, "--pid", stub.pid, "--save", self.profile, "sh", "-c", load)
            result = ctl("tune", "--json", *words)
        trials = json.loads(result.stdout)["trials"]
        self.assertEqual({trial["settings"]["PLACE_THREADS"] for trial in trials}, {"auto"})
        self.assertEqual({trial["settings"]["PLACE_WAIT"] for trial in trials}, {"auto"})
        self.assertIn("PLACE_THREADS=auto\n", self.profile.read_text())
        self.assertIn("PLACE_THREADS cannot take effect", result.stderr)

    def test_arguments_are_neither_stored_nor_printed(self):
        with live_ggml() as engine:
            for options in ((), ("--pid", engine.pid)):
                command = ("sh", "-c", "echo 5 tok/s", *SECRET)
                result = ctl("tune", *METRIC, "--save", self.profile, *options, *command)
                self.assertNotIn(
                    SECRET[1], result.stdout + result.stderr + self.profile.read_text()
                )
        self.profile.write_text(f"# command: serve {' '.join(SECRET)}\nPLACE_THREADS=1\n")
        warning = ctl("run", "--profile", self.profile, "true").stderr
        self.assertIn("another command (serve)", warning)

    def test_unwritable_profile_is_refused_at_once(self):
        result = ctl("tune", "--save", self.profile / "absent/x", "sleep", 60, status=1, timeout=20)
        self.assertIn("cannot write", result.stderr)


def status_in_groups(groups, field):
    """One field of `placectl status` for each process in these process groups, group by group."""
    listed = ctl_json("status")["processes"]
    return [p[field] for group in groups for p in listed if group_of(p["pid"]) == group]


class SetTest(InFolder):
    def setUp(self):
        super().setUp()
        self.program = self.profile.with_name(self.profile.parent.name)  # no other has its name
        self.program.symlink_to(BUILD / "stub-engine")

    def test_a_master_leads_to_all_of_its_workers(self):
        script = 'exec 3<&0; for i in 1 2; do "$0" "$@" <&3 & done; wait'
        with (
            live_stub(program=("sh", "-c", script, self.program)) as master,
            live_stub(program=[self.program]) as other,
        ):
            ask = partial(status_in_groups, (master.pid, other.pid))
            eventually(lambda: ask("engine") == [True] * 3)
            ctl("off", master.pid)
            self.assertEqual(ask("enabled"), [False, False, True])
            ctl("set", master.pid, "PLACE_THREADS=1")
            self.assertEqual(ctl("set", master.pid).stdout.count("PLACE_THREADS=1\n"), 2)
            self.assertIn("several", ctl("on", self.program.name, status=2).stderr)
            ctl("off", "--all", self.program.name)
            self.assertEqual(ask("enabled"), [False] * 3)

    def test_a_master_leads_to_workers_that_have_had_no_work_yet(self):
        idle = "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()"
        for workers in 1, 3:
            command = ["sh", "-c", '"$0" -c "$1" & ' * workers + "wait", sys.executable, idle]
            with started([PLACECTL, "run", *command], {"PLACE_AUX_CPUS": "auto"}) as master:
                ask = partial(status_in_groups, [master.pid])
                eventually(lambda ask=ask, workers=workers: ask("engine") == [False] * workers)
                ctl("off", master.pid)
                self.assertEqual(ask("enabled"), [False] * workers)

    def test_all_changes_are_made_or_none(self):
        with live_stub(program=[self.program]) as stub:
            ctl("set", self.program.name, f"PLACE_HOST_CPUS={B}")
            await_masks({stub.pid: [B]})
            for wrong, cause, status in (
                ("PLACE_AUX_CPUS=8000", "allowed CPUs", 1),
                ("PLACE_THREADS=many", "expected off, auto", 2),
                ("PLACE_RULES=keep:name=x", "restart", 2),
                ("PLACE_THREAD=1", "unknown variable", 2),
                ("PLACE_THREADS", "NAME=VALUE", 2),
            ):
                result = ctl("set", stub.pid, "PLACE_HOST_CPUS=off", wrong, status=status)
                self.assertIn(cause, result.stderr)
            time.sleep(0.2)
            self.assertIn(f"PLACE_HOST_CPUS={B}\n", ctl("set", stub.pid).stdout)
            ctl("set", stub.pid, "PLACE_HOST_CPUS=off", "PLACE_AUX_CPUS='OFF'")
            self.assertEqual([mask_of(t) for t in (stub.pid, *stub.tids["helper"])], [[A]] * 4)


class ProfileTest(InFolder):
    def test_as_people_type_and_save_it(self):
        text = "# fast\nPLACE_THREADS=9\nPLACE_THREADS=3\nPLACE_HOST_CPUS=off\n"
        for variant in (
            "\ufeff" + text.replace("\n", "\r\n"),
            text.replace("\n", "\r"),
            text.replace("PLACE", "\n  export PLACE").replace("=", " = ").rstrip(),
            text.replace("=3", "=3  # the best"),
        ):
            self.profile.write_bytes(variant.encode())
            found = variables("--profile", self.profile)
            self.assertEqual((found["PLACE_THREADS"], found["PLACE_HOST_CPUS"]), ("3", "off"))
        found = variables("--profile", self.profile, env={"PLACE_THREADS": 2})
        self.assertEqual((found["PLACE_THREADS"], found["PLACE_DEFAULT"]), ("2", "auto"))

    def test_wrong_line_is_named(self):
        for content, cause in (
            (b"# x\r\n\r\nPLACE_THREADS=many\r\n", "line 3: PLACE_THREADS=many"),
            (b"PLACE_THREAD=1", "line 1: PLACE_THREAD: unknown"),
            (b"PLACE_LOG=info\nthreads 4", "line 2: expected"),
            (b"# libplace profile 2\n", "newer format"),
            ("PLACE_THREADS=1".encode("utf-16"), "UTF-8"),
            (b"# nothing\n", "no setting"),
            (b"#" * 70000, "64 KiB"),
        ):
            self.profile.write_bytes(content)
            result = ctl("run", "--profile", self.profile, "echo", "ran", status=2)
            self.assertIn(cause, result.stderr)
            self.assertEqual(result.stdout, "")
