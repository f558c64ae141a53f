"""What the Python engines share."""

import time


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
