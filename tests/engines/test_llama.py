"""llama.cpp, unmodified."""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
import unittest

from engines import check_roles, llama
from support import ALL_AUTO, ctl, eventually, run, started, use_two_cores

use_two_cores()


def ask(port, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as server:
        server.request("POST" if body else "GET", path, body and json.dumps(body))
        return json.load(server.getresponse())


def complete(port):
    # The grammar keeps a random model's bytes to valid text.
    request = {
        "prompt": "Once upon a time",
        "n_predict": 200,
        "temperature": 0,
        "cache_prompt": False,
    }
    return ask(port, "/completion", request | {"grammar": "root ::= [a-z]{200}"})["content"]


@contextlib.contextmanager
def serving(env):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_up():
        with contextlib.suppress(OSError):
            return ask(port, "/health").get("status") == "ok"

    command = [*llama("llama-server", 2), "--host", "127.0.0.1", "--port", port]
    with started(command, env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        eventually(is_up, 60)
        yield server.pid, port


class LlamaTest(unittest.TestCase):
    def test_bench(self):
        command = [*llama("llama-bench", 2), "-p", 0, "-n", 256]
        log = run([*command, "-r", 3], ALL_AUTO | {"PLACE_LOG": "info"}).stderr
        self.assertRegex(log, r"from main: host")
        self.assertRegex(log, r"from lib\w*omp\S+: worker")
        with started([*command, "-r", 1000], ALL_AUTO) as bench:
            eventually(lambda: not ctl("status", bench.pid, status=None).returncode)
            check_roles(bench.pid)

    def test_server_under_requests(self):
        with serving({}) as (_, port):
            expected = complete(port)
        self.assertGreater(len(set(expected)), 1)
        with serving(ALL_AUTO) as (pid, port):
            answers, done = [], threading.Event()

            def keep_asking():
                while not done.is_set():
                    answers.append(complete(port))

            client = threading.Thread(target=keep_asking)
            client.start()
            try:
                check_roles(pid)
            finally:
                done.set()
                client.join()
        self.assertEqual(set(answers), {expected})
