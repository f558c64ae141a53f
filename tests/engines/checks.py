"""What every engine that can be resized has to pass, judged by the kernel's CPU times."""

import contextlib
import os
import socket
import threading
import time
from pathlib import Path

import loads
from support import (
    RUN,
    cpu_times,
    ctl,
    ctl_json,
    eventually,
    eventually_if_idle,
    use_two_cores,
    with_others_load,
)

A, B = use_two_cores()


def team(pid):
    found = ctl_json("status", pid).get("team", {})
    return found.get("asked"), found.get("now")


def runnable_threads(pid):
    """How many want a CPU, on average. Unlike CPU time, that is the same on a busy machine."""
    found = 0
    for _ in range(25):
        time.sleep(0.02)
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                found += (task / "stat").read_text().rpartition(") ")[2][0] == "R"
    return found / 25


def busy_threads(pid):
    """Those with a fifth of a CPU, or with a fifth of what the process got if that is less."""
    before = cpu_times(pid)
    time.sleep(0.5)
    used = {tid: now - before.get(tid, now) for tid, now in cpu_times(pid).items()}
    return [tid for tid in used if used[tid] > min(0.5, sum(used.values())) / 5]


def computing_threads(server):
    """Those with at least a tenth of the busiest one's CPU time, once that is long enough."""
    before, used = cpu_times(server.pid), [0]
    while max(used) < 0.2:
        server.requests(time.monotonic() + 0.3)
        used = [now - before.get(tid, 0) for tid, now in cpu_times(server.pid).items()]
    return sum(each > max(used) / 10 for each in used)


def check_roles(pid):
    """Once the pool is known, every sample must have a busy host, and no busy helper."""

    def roles():
        return {thread["tid"]: thread["role"] for thread in ctl_json("status", pid)["threads"]}

    eventually(lambda: "worker" in roles().values() and ctl_json("status", pid)["engine"])
    time.sleep(1)
    for _ in range(4):
        earlier, busy, later = roles(), busy_threads(pid), roles()
        seen = [{earlier.get(tid), later.get(tid)} - {None} for tid in busy]
        if {"helper"} in seen or not any("host" in either for either in seen):
            raise AssertionError(f"busy threads {busy}:\n{ctl('status', pid).stdout}")


def switch(pid, word):
    """As placectl on and off, without the time to start a process."""
    with socket.socket(socket.AF_UNIX) as library:
        library.connect(f"\0libplace/{os.stat('/proc/self/ns/pid').st_ino}/{pid}")
        library.sendall(f"{word}\n".encode())
        return library.makefile().read()


@contextlib.contextmanager
def decoding(server, tokens):
    """Keeps the server busy. Yields the list of its answers."""
    answers, done = [server.text(tokens)], threading.Event()

    def keep_asking():
        while not done.is_set():
            answers.append(server.text(tokens))

    client = threading.Thread(target=keep_asking)
    client.start()
    try:
        yield answers
    finally:
        alive = client.is_alive()
        done.set()
        client.join()
    if not alive:
        raise AssertionError("a request failed")


def confine(pid, cpus):
    """Twice, since a thread may start meanwhile."""
    for _ in range(2):
        for tid in cpu_times(pid):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, cpus)


class Resizing:
    """For a TestCase that has `serve`, from servers.py."""

    TOKENS, RESIZES = 100, 200

    def test_output_equals_the_engines_own_at_the_same_count(self):
        with self.serve(1) as plain, self.serve(2, ("taskset", "-c", A, *RUN)) as placed:
            expected = plain.text(self.TOKENS)
            self.assertGreater(len(set(expected)), 2)
            self.assertEqual(placed.text(self.TOKENS), expected)
            eventually(lambda: team(placed.engine_pid()) == (2, 1))

    def test_roles(self):
        # At a count of 1, which a busy machine would bring, there is no worker.
        with self.serve(2, RUN, {"PLACE_THREADS": 2}) as server, decoding(server, self.TOKENS):
            check_roles(server.engine_pid())

    def alone_neighbour_is_followed(self):
        with self.serve(2, RUN) as server, decoding(server, self.TOKENS):
            pid = server.engine_pid()
            with loads.neighbour():
                eventually(lambda: team(pid) == (2, 1))
                eventually(lambda: len(busy_threads(pid)) == 1)
            eventually_if_idle(lambda: team(pid) == (2, 2) and runnable_threads(pid) > 1.2)

    def alone_quota_is_followed(self):
        with (
            loads.quota(1) as quota,
            self.serve(2, (*quota, *RUN)) as server,
            decoding(server, self.TOKENS),
        ):
            pid = server.engine_pid()
            eventually(lambda: team(pid) == (2, 1))
            self.assertEqual(ctl_json("status", pid)["team"]["why"], "under a quota of 1 CPU")
            quota.set(1.9)
            eventually_if_idle(lambda: team(pid) == (2, 2) and runnable_threads(pid) > 1.2)

    def test_forced_resizes(self):
        with (
            self.serve(2, RUN, {"PLACE_THREADS": 1}) as server,
            decoding(server, self.TOKENS) as answers,
        ):
            pid, deadline = server.engine_pid(), time.monotonic() + 200
            for word, now in [("off", 2), ("on", 1)] * (self.RESIZES // 2):
                switch(pid, word)
                while f"\t2\t{now}\t" not in switch(pid, "state").partition("team")[2]:
                    self.assertLess(time.monotonic(), deadline)
                    time.sleep(0.001)
        self.assertEqual(len(set(answers)), 1)


class Diagnosis:
    """For the same: placectl doctor on the engine without the library."""

    def check_doctor(self, server, expected):
        """doctor samples for a moment, in which Go's own threads can happen to look busy. So it
        may be wrong once, and has to be right three times."""

        def look():
            report, others = with_others_load(
                server.engine_pid(), lambda: ctl_json("doctor", server.pid)
            )
            found = [finding for finding in report["findings"] if finding["pid"]]
            for finding in found:
                if finding["id"] in expected:
                    self.assertRegex(finding["fix"], "^placectl run -- ")
            # A neighbour that the kernel saw is rightly found, and may keep it under its quota.
            optional = {"busy-neighbour"} - set(expected) if others > 0.2 else set()
            optional |= {"throttled"} & set(expected) if others > 0.7 else set()
            right = {finding["id"] for finding in found} - optional == set(expected) - optional
            return [] if right else [found]

        wrong = [*look(), *look(), *look()]
        if len(wrong) == 1:
            wrong += look()
        self.assertLessEqual(len(wrong), 1, f"expected {expected}, and found {wrong}")

    def alone_doctor_names_the_cause(self):
        with loads.quota(None) as quota, self.serve(2, quota) as server, decoding(server, 20):
            self.check_doctor(server, [])
            confine(server.engine_pid(), [A])
            self.check_doctor(server, ["too-many-threads"])
            confine(server.engine_pid(), [A, B])
            with loads.neighbour():
                self.check_doctor(server, ["busy-neighbour"])
            quota.set(1)
            self.check_doctor(server, ["throttled"])
