"""What the Python engines share."""

import time
from collections.abc import Callable
from typing import Any

Program = tuple[Callable[[], Any], Callable[[], list[int]]]
# OpenMP's count and PyTorch's gradient mode belong to a thread, so each request thread calls these.
THREAD_SETUP: list[Callable[[], Any]] = []


def in_every_thread(setup: Callable[[], Any]) -> None:
    THREAD_SETUP.append(setup)
    setup()


def repeat(step, seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        step()


def timed_requests(request, until, pause, load=1):
    """Requests one after another until a time on the monotonic clock. Returns each one's span.
    After each, it rests so that requests take `load` of the time, and then for `pause` more."""
    spans = []
    while not spans or time.monotonic() < until:
        start = time.monotonic()
        request()
        spans.append((start, time.monotonic()))
        if rest := pause + (spans[-1][1] - start) * (1 / load - 1):
            time.sleep(rest)
    return spans


def scheduled_requests(request, arrivals, deadline):
    """Serves requests in their order, none before its arrival. Returns when each one ended. None
    begins after the deadline, so the list is shorter if the program falls far behind."""
    ends = []
    for arrival in arrivals:
        if (now := time.monotonic()) > deadline:
            break
        if now < arrival:
            time.sleep(arrival - now)
        request()
        ends.append(time.monotonic())
    return ends
