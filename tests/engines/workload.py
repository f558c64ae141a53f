"""What the Python engines share."""

import time


def repeat(step, seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        step()


def timed_requests(request, until, pause):
    """Requests one after another until a time on the monotonic clock. Returns each one's span."""
    spans = []
    while not spans or time.monotonic() < until:
        start = time.monotonic()
        request()
        spans.append((start, time.monotonic()))
        if pause:
            time.sleep(pause)
    return spans
