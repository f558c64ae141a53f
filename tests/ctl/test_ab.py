"""placectl ab. The figures here are printed by scripts, so that nothing depends on timing;
scripts/bench.sh has it find the stub's real gain."""

import signal
import tempfile
import unittest
from pathlib import Path

from support import (
    AUX,
    PLACECTL,
    STUB,
    ctl,
    ctl_json,
    eventually,
    has_ended,
    live_stub,
    mask_of,
    started,
    use_two_cores,
)

A, B = use_two_cores()
ENGINE = '[ "$PLACE_DEFAULT" ] && grep -q libplace.so /proc/$$/maps && echo "$0" || echo "$1"'


def ab(*options, on, off, **more):
    return ctl_json("ab", "--rounds", 3, *options, "--", "sh", "-c", ENGINE, on, off, **more)


class AbTest(unittest.TestCase):
    def test_verdicts(self):
        for on, verdict in ((110, "faster"), (90, "slower"), (100.5, "no difference")):
            result = ab("--metric", r"([\d.]+) tok/s", on=f"5 tok/s\n{on} tok/s", off="100 tok/s")
            self.assertEqual((result["verdict"], result["control_ratio"]), (verdict, 1))
            for key in ("low", "ratio", "high"):
                self.assertAlmostEqual(result[key], on / 100)

    def test_a_loss_in_one_metric_decides(self):
        options = (
            "--metric",
            "decode ([0-9]+)",
            "--metric",
            "prefill ([0-9]+)",
            "--lower-is-better",
        )
        result = ab(*options, on="decode 120 prefill 20", off="decode 100 prefill 10")
        self.assertEqual([m["verdict"] for m in result["metrics"]], ["faster", "slower"])
        self.assertEqual((result["verdict"], result["ratio"]), ("slower", 0.5))

    def test_variables_are_taken_as_given(self):
        command = ("sh", "-c", 'echo "n $(env | grep -c ^PLACE_)1"')
        result = ctl_json(
            "ab",
            "--rounds",
            2,
            "--metric",
            "n (.*)",
            "--",
            *command,
            env={"PLACE_AUX_CPUS": "auto"},
        )
        self.assertEqual(
            (result["metrics"][0]["on"], result["metrics"][0]["off"]), ([11, 11], [1, 1])
        )

    def test_order_rotates_after_a_warm_up(self):
        with tempfile.NamedTemporaryFile("r") as log:
            text = ctl(
                "ab",
                "--rounds",
                3,
                "--",
                "sh",
                "-c",
                'printf "${PLACE_DEFAULT:+X}." >>"$0"',
                log.name,
            ).stdout
            self.assertEqual(log.read().replace("X.", "X"), ".X" + "X.." + "..X" + ".X.")
        self.assertRegex(text, r"(?s)wall time.*  on .*\|.*o.*control.*Verdict")

    def test_verdict_says_what_to_do_next(self):
        with tempfile.NamedTemporaryFile() as count:
            noisy = 'echo >>"$0"; echo "n $(($(wc -l <"$0") * 7 % 5 + 10))"'
            words = ("--rounds", 3, "--metric", "n (.*)")
            text = ctl("ab", *words, "sh", "-c", noisy, count.name).stdout
            self.assertRegex(" ".join(text.split()), "inconclusive.*on and off were the same")
            with live_stub() as stub:
                text = ctl("ab", *words, "--pid", stub.pid, "sh", "-c", noisy, count.name).stdout
            self.assertRegex(text, r"(?s)inconclusive.*About \d+ rounds would settle it")

    def test_errors_are_not_zeros(self):
        for cause, status, words in (
            ("exit status 3", 1, ["--", "sh", "-c", "exit 3"]),
            ("cannot run absent", 1, ["absent"]),
            ("matches nothing", 1, ["--metric", "x([0-9]+)", "true"]),
            ("'1,200'", 1, ["--metric", "([0-9,]+)", "echo", "1,200"]),
            ("needs a group", 2, ["--metric", "tok", "true"]),
            ("--metric '('", 2, ["--metric", "(", "true"]),
            ("--rounds 1", 2, ["--rounds", 1, "true"]),
            ("needs a command", 2, []),
        ):
            result = ctl("ab", *words, status=status)
            self.assertIn(cause, result.stderr)
            self.assertEqual(result.stdout, "")

    def test_live_engine_is_switched_and_left_as_found(self):
        with live_stub(env=AUX | {"PLACE_RULES": "helper:name=cuda*"}) as stub:
            eventually(lambda: mask_of(stub.tids["driver"][0]) == [B])
            status = f"/proc/{stub.tids['driver'][0]}/status"
            load = f"grep -Eq 'allowed_list:.{B}$' {status} && echo 2 || echo 1"
            for found in ("on", "off"):
                ctl(found, stub.pid)
                result = ctl_json(
                    "ab",
                    "--rounds",
                    2,
                    "--metric",
                    "([0-9])",
                    "--pid",
                    stub.pid,
                    "--",
                    "sh",
                    "-c",
                    load,
                )
                self.assertEqual(result["ratio"], 2)
                ctl("ab", "--pid", stub.pid, "false", status=1)
                self.assertEqual(ctl_json("status", stub.pid)["enabled"], found == "on")

    def test_every_worker_of_a_live_service_is_switched(self):
        script = 'exec 3<&0; for i in 1 2; do "$0" "$@" <&3 & done; wait'
        with live_stub(program=("sh", "-c", script, STUB)) as master:
            workers = Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text().split()
            eventually(lambda: all(ctl_json("status", pid)["engine"] for pid in workers))
            load = f'for i; do {PLACECTL} status $i; done | grep -c "is on"; true'
            words = ("--metric", "(.+)", "--pid", master.pid, "sh", "-c")
            words += (f"echo $(($({load}) + 1))", "sh", *workers)
            (metric,) = ctl_json("ab", "--rounds", 2, *words)["metrics"]
            self.assertEqual((metric["on"], metric["off"]), ([3, 3], [1, 1]))

    def test_no_report_on_an_engine_that_someone_else_switched(self):
        with live_stub() as stub:
            result = ctl("ab", "--pid", stub.pid, PLACECTL, "off", stub.pid, status=1)
            self.assertIn("someone else changed", result.stderr)
            self.assertFalse(ctl_json("status", stub.pid)["enabled"])
            second = (PLACECTL, "ab", "--pid", stub.pid, "true")
            result = ctl("ab", "--pid", stub.pid, *second, status=1)
            self.assertIn("another placectl is measuring", result.stderr)

    def test_interrupted(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            with live_stub() as stub, tempfile.NamedTemporaryFile("r") as note:
                command = [
                    PLACECTL,
                    "ab",
                    "--pid",
                    stub.pid,
                    "sh",
                    "-c",
                    'echo $$ >"$0"; exec sleep 60',
                    note.name,
                ]
                with started(command) as tool:
                    load = int(eventually(note.read))
                    self.assertFalse(ctl_json("status", stub.pid)["enabled"])
                    tool.send_signal(number)
                    self.assertEqual(tool.wait(20), -9 if number == 9 else 128 + number)
                self.assertTrue(ctl_json("status", stub.pid)["enabled"])
                eventually(lambda pid=load: has_ended(pid))
