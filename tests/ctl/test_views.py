"""placectl top and placectl metrics, and what Prometheus makes of the second."""

import contextlib
import json
import os
import re
import resource
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import unittest
import urllib.request
from pathlib import Path

import loads
from support import BUILD, PLACECTL, ROOT, ctl, ctl_json, eventually, read_until, run, started
from test_doctor import GGML, A, team

ODD_NAME = 'open("/proc/self/comm", "wb").write(b\'\\x1b[2J"\\n\\\\}\\xff\')\n'
ODD_TEXT = r'\x1b[2J"\x0a\}\xff'
IDLE = "import ctypes, sys\nctypes.CDLL(sys.argv[1])\nprint('ready', flush=True)\nsys.stdin.read()"
MANY = """import ctypes, os, sys, threading
ctypes.CDLL(sys.argv[1])
for _ in range(199):
    if not os.fork():
        break
for _ in range(7):
    threading.Thread(target=threading.Event().wait).start()
os.write(1, b"ready\\n")"""


def needs(*programs):
    return unittest.skipUnless(all(map(shutil.which, programs)), f"needs {', '.join(programs)}")


@contextlib.contextmanager
def idle_engine(prelude=""):
    with started([sys.executable, "-c", prelude + IDLE, GGML]) as engine:
        read_until(engine, "ready")
        yield engine


def metrics_of(pid):
    """The values of a process's series, by the metric's name."""
    found = re.findall(rf'^libplace_(\w+){{.*,pid="{pid}",.*}} (.*)$', ctl("metrics").stdout, re.M)
    return {name: float(value) for name, value in found}


def metrics_when(pid, condition):
    return eventually(lambda: condition(seen := metrics_of(pid)) and seen, 60)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


class MetricsTest(unittest.TestCase):
    def test_engine_without_the_library_agrees_with_the_kernel(self):
        with loads.quota(0.1) as quota, team(*quota) as engine:

            def kernels():
                stat = Path(f"/proc/{engine.pid}/stat").read_text().rpartition(")")[2].split()
                group = dict(map(str.split, (quota.group / "cpu.stat").read_text().splitlines()))
                held = int(group.get("throttled_time", 0)) + 1000 * int(
                    group.get("throttled_usec", 0)
                )
                return (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"), held / 1e9

            before = kernels()
            seen = metrics_when(
                engine.pid,
                lambda it: it["busy_threads"] == 2
                and "finding" in it
                and it["throttled_seconds_total"] > before[1],
            )
            after = kernels()
        self.assertTrue(before[0] <= seen["cpu_seconds_total"] <= after[0], (before, seen, after))
        self.assertLessEqual(seen["throttled_seconds_total"], after[1])
        self.assertEqual((seen["allowed_cpus"], seen["loaded"], seen["enabled"]), (0.1, 0, 0))

    def test_what_the_library_changed_and_a_stopped_engine(self):
        with team("taskset", "-c", A, PLACECTL, "run") as engine:
            seen = metrics_when(engine.pid, lambda it: it.get("team_threads") == 1)
            self.assertEqual((seen["team_asked_threads"], seen["enabled"]), (2, 1))
            status = ctl_json("status", engine.pid)
            self.assertEqual(status["teams"], [status["team"]])
            fields = {"runtime", "asked", "now", "width", "wait", "levers", "why"}
            self.assertEqual(set(status["team"]), fields)
            self.assertEqual(seen["team_width"], 1)
            eventually(lambda: "libplace: ggml has 1 of 2 threads" in ctl("top").stdout, 60)
            os.kill(engine.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, engine.pid, os.WSTOPPED)
            seen = metrics_when(engine.pid, lambda it: not it["enabled"])
            self.assertEqual(seen["loaded"], 1)

    def test_one_thread_beside_a_blas_counts_only_under_the_library(self):
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            command = [sys.executable, "-c", IDLE, shutil.copy(GGML, f"{folder}/libopenblas.so.0")]
            with started(command) as plain, started([PLACECTL, "run", *command]) as placed:
                for process in (plain, placed):
                    read_until(process, "ready")
                self.assertEqual(metrics_of(plain.pid), {})
                self.assertEqual(metrics_of(placed.pid)["loaded"], 1)

    def test_two_hundred_engines_in_little_memory(self):
        with started([sys.executable, "-c", MANY, GGML]) as service:
            for _ in range(200):
                read_until(service, "ready")
            with started([PLACECTL, "metrics"]) as metrics:
                text = metrics.stdout.read()
                usage = os.wait4(metrics.pid, 0)[2]
        self.assertGreaterEqual(text.count("libplace_busy_threads{"), 200)
        self.assertLess(usage.ru_maxrss, 50 << 10)

    def test_file_is_replaced_whole_or_not_at_all(self):
        def fill_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "libplace.prom")
            path.write_text("old")
            failed = ctl("metrics", "--output", path, status=1, preexec_fn=fill_disk)
            self.assertIn(f"cannot write {path}: File too large", failed.stderr)
            self.assertEqual((path.read_text(), os.listdir(folder)), ("old", [path.name]))
            with path.open() as reader:
                self.assertEqual(ctl("metrics", "--output", path).stdout, "")
                self.assertEqual(reader.read(), "old")
            self.assertIn("\nlibplace_engines ", path.read_text())
            self.assertIn(
                "No such file", ctl("metrics", "--output", f"{folder}/a/b", status=1).stderr
            )

    def test_interval_follows_the_engines_and_ends_with_an_error(self):
        self.assertIn("needs --output", ctl("metrics", "--interval", 1, status=2).stderr)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "here/libplace.prom")
            path.parent.mkdir()
            with started([PLACECTL, "metrics", "--output", path, "--interval", 0.1]) as writer:
                eventually(path.exists, 60)
                with idle_engine() as engine:
                    eventually(lambda: f'pid="{engine.pid}"' in path.read_text(), 60)
                path.parent.rename(f"{folder}/gone")
                self.assertEqual(writer.wait(60), 1)
                self.assertIn("cannot write", writer.stderr.read())

    @needs("promtool")
    def test_promtool(self):
        with idle_engine(ODD_NAME), team(PLACECTL, "run"), tempfile.TemporaryFile("w+") as text:
            text.write(ctl("metrics").stdout)
            text.seek(0)
            run(["promtool", "check", "metrics"], stdin=text)
        run(["promtool", "test", "rules", ROOT / "tests/ctl/prometheus_rules.yml"])

    @needs("prometheus", "prometheus-node-exporter")
    def test_prometheus_reads_an_odd_name_through_node_exporter(self):
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            engine = stack.enter_context(idle_engine(ODD_NAME))
            ctl("metrics", "--output", f"{folder}/libplace.prom")
            exporter = server = free_address()
            while server == exporter:
                server = free_address()
            job = {
                "job_name": "node",
                "scrape_interval": "1s",
                "static_configs": [{"targets": [exporter]}],
            }
            rules = [str(ROOT / "scripts/prometheus/rules.yml")]
            Path(folder, "c").write_text(json.dumps({"scrape_configs": [job], "rule_files": rules}))
            for command in (
                f"prometheus-node-exporter --web.listen-address={exporter} --collector.textfile"
                f" --collector.disable-defaults --collector.textfile.directory={folder}",
                f"prometheus --web.listen-address={server} --config.file={folder}/c"
                f" --storage.tsdb.path={folder}/data",
            ):
                stack.enter_context(started(command.split()))
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            url = f"http://{server}/api/v1/query?query=libplace_loaded%7Bpid=%22{engine.pid}%22%7D"

            def ask():
                with contextlib.suppress(OSError), direct.open(url, timeout=20) as answer:
                    return json.load(answer)["data"]["result"]

            labels = eventually(ask, 120)[0]["metric"]
        self.assertEqual((labels["process"], labels["runtime"]), (ODD_TEXT, "ggml"))


class TopTest(unittest.TestCase):
    def test_one_frame_has_the_worst_first_and_names_as_text(self):
        with idle_engine(ODD_NAME) as idle, team("taskset", "-c", A) as slowed:
            rows = rf"(?s) {slowed.pid} [^\n]* ggml +2 +\S+/1 [^\n]* [a-z]+-[a-z-]+\n.* {idle.pid} "
            frame = eventually(lambda: re.search(rows, ctl("top").stdout), 60).string
            self.assertIn('process="\\\\x1b[2J\\"\\\\x0a\\\\}\\\\xff"', ctl("metrics").stdout)
        self.assertIn(f"{idle.pid} {ODD_TEXT[:15]} ggml", frame)
        self.assertNotIn("\x1b", frame)
        self.assertLessEqual(max(map(len, frame.splitlines())), 80)

    @contextlib.contextmanager
    def terminal(self, variables):
        """Runs top between two looks at the terminal's modes."""
        script = f"""trap : INT; echo earlier; modes=$(stty -g); env {variables} "$0" top
echo "status $?"; [ "$modes" = "$(stty -g)" ] && echo restored; read -r _"""
        with tempfile.TemporaryDirectory() as folder:

            def tmux(*words, status=0):
                return run(
                    ["tmux", "-f", os.devnull, "-S", f"{folder}/s", *words], status=status
                ).stdout

            command = shlex.join(["sh", "-c", script, str(PLACECTL)])
            tmux("new-session", "-d", "-x", 80, "-y", 24, command)
            try:
                yield tmux
            finally:
                tmux("kill-server", status=None)

    @needs("tmux")
    def test_in_a_terminal(self):
        for key, variables, has_colour in (("q", "NO_COLOR=", True), ("C-c", "NO_COLOR=1", False)):
            with self.terminal(variables) as tmux:

                def shows(words, tmux=tmux):
                    return eventually(
                        lambda: words in (it := tmux("capture-pane", "-pe")) and it, 60
                    )

                shows("FINDING")
                with team("taskset", "-c", A) as engine:
                    screen = shows(f" {engine.pid} ")
                self.assertEqual("\x1b[" in screen, has_colour)
                self.assertNotIn("earlier", screen)
                tmux("send-keys", key)
                self.assertRegex(shows("restored"), r"^earlier\nstatus 0\nrestored\n")
                self.assertEqual(tmux("display", "-p", "#{cursor_flag}#{alternate_on}"), "10\n")
