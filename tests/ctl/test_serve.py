"""ab and tune with --serve, and with the real wrk, hey and ApacheBench. The server sleeps for its
answers, so the figures do not depend on how busy the machine is."""

import json
import shlex
import signal
import socket
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import PLACECTL, ctl, eventually, free_port, has_ended, started

SERVER = Path(__file__).with_name("slow_server.py")
LOADS = {
    "wrk": ("wrk", "-t", 1, "-c", 2, "-d", "1s"),
    "hey": ("hey", "-n", 100, "-c", 10),
    "ApacheBench": ("ab", "-n", 20, "-c", 2),
}
FIGURES = [
    "requests a second",
    "median latency in ms",
    "99th-percentile latency in ms",
    "server's CPU time in ms a request",
]


class ServeTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.notes = self.folder / "pids"
        self.notes.touch()

    def tearDown(self):
        self.assertEqual(self.survivors(), [])

    def survivors(self):
        return [pid for pid in self.notes.read_text().split() if not has_ended(pid)]

    def words(self, load, habit="", before=""):
        port = free_port()
        server = before + shlex.join(map(str, [sys.executable, SERVER, port, self.notes, habit]))
        return ["--serve", server, "--port", port, "--", *load, f"http://127.0.0.1:{port}/"]

    def with_each_tool(self, habit, status):
        def measure(load):
            return ctl("ab", "--json", "--rounds", 2, *self.words(load, habit), status=status)

        with ThreadPoolExecutor() as pool:
            return zip(LOADS, list(pool.map(measure, LOADS.values())), strict=True)

    def test_each_tool_gives_all_four_figures(self):
        for tool, result in self.with_each_tool("", 0):
            with self.subTest(tool):
                report = json.loads(result.stdout)
                rate, median, tail, cpu = report["metrics"]
                self.assertEqual([it["metric"] for it in report["metrics"]], FIGURES)
                self.assertEqual(report["ratio"], rate["ratio"])
                self.assertGreater(rate["ratio"], 1)
                self.assertTrue(all(10 <= it < 1000 for it in median["on"] + tail["on"]))
                self.assertTrue(all(60 <= it < 2000 for it in median["off"] + tail["off"]))
                self.assertTrue(all(0 < it < 30 for it in cpu["off"]), cpu)
                self.assertIn("round 2 of 2, libplace on", result.stderr)

    def test_failed_requests_are_an_error(self):
        for tool, result in self.with_each_tool("fails", 1):
            self.assertRegex(result.stderr, f"{tool} reports [1-9][0-9]* failed requests")
            self.assertEqual(result.stdout, "")

    def test_failure_in_a_scripts_second_report_counts(self):
        report = "Concurrency Level: 1\nComplete requests: 9\nFailed requests: {}\n"
        report += "Requests per second: 5\n"
        result = ctl("ab", "echo", report.format(0) + report.format(7), status=1)
        self.assertIn("reports 7 failed requests", result.stderr)

    def test_server_whose_main_thread_has_ended_is_stopped(self):
        result = ctl("ab", *self.words(["false"], "leaves"), status=1, timeout=30)
        self.assertIn("false failed", result.stderr)

    def test_server_that_ends_shows_its_last_output(self):
        result = ctl("ab", *self.words(LOADS["hey"], "crashes"), status=1)
        self.assertRegex(result.stderr, "(?s)out of memory.*server failed with exit status 9")
        for server, words in (
            ("printf 'no \\033[2Jmodel'; exit 3", r"no \\x1b\[2Jmodel.*exit status 3"),
            ("true", "server has ended"),
        ):
            result = ctl("ab", "--serve", server, "--port", free_port(), "true", status=1)
            self.assertRegex(result.stderr, f"(?s){words}")

    def test_server_that_never_listens(self):
        server = f"echo $$ >{self.notes}; echo listening elsewhere; exec sleep 100"
        result = ctl("ab", "--serve", server, "--port", free_port(), "true", status=1)
        self.assertRegex(result.stderr, "(?s)has not listened on port.*listening elsewhere")

    def test_port_that_is_taken(self):
        with socket.create_server(("127.0.0.1", 0)) as other:
            words = ("--serve", f"touch {self.folder}/ran", "--port", other.getsockname()[1])
            self.assertIn("already taken", ctl("tune", *words, "true", status=1).stderr)
        self.assertFalse((self.folder / "ran").exists())

    def test_no_server_is_left_however_it_ends(self):
        for number in (signal.SIGINT, signal.SIGKILL):
            self.notes.write_text("")
            with started([PLACECTL, "ab", *self.words(LOADS["wrk"], "escapes")]) as tool:
                eventually(lambda: len(self.survivors()) == 2)
                tool.send_signal(number)
                self.assertEqual(tool.wait(30), -9 if number == 9 else 128 + number)
                if number != signal.SIGKILL:
                    self.assertEqual(self.survivors(), [])
            eventually(lambda: not self.survivors())

    def test_wrong_options(self):
        for cause, words in (
            ("go together", ["--serve", "true"]),
            ("go together", ["--port", 80]),
            ("--port 70000", ["--serve", "true", "--port", 70000]),
            ("give one of them", ["--serve", "true", "--port", 80, "--pid", 1]),
            ("needs the command", ["--serve", " ", "--port", 80]),
            ("leave placectl run out", ["--serve", "A=1 placectl run -- x", "--port", 80]),
        ):
            self.assertIn(cause, ctl("ab", *words, "true", status=2).stderr)

    def test_tune_saves_a_profile_for_the_servers_program(self):
        profile = self.folder / "fast.env"
        words = self.words(("ab", "-n", 4), before="KEY='hunter 2' ")
        text = ctl("tune", "--budget", 25, "--save", profile, *words).stdout
        self.assertRegex(text, "(?s)requests a second.*libplace off:.*CPU time a request")
        self.assertNotIn("hunter", profile.read_text())
        self.assertEqual(ctl("run", "--profile", profile, sys.executable, "-c", "").stderr, "")
