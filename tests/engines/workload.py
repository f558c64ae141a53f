"""What the Python engines share."""

import sys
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


def serve(prompt, decode):
    """Answers servers.Script. prompt() returns a count of tokens, decode(count) the tokens."""
    print("ready", flush=True)
    for request, count in map(str.split, sys.stdin):
        start = time.perf_counter()
        result = prompt() if request == "prompt" else decode(int(count))
        seconds = time.perf_counter() - start
        answers = {"text": result, "prompt": f"{result} {seconds}", "decode": f"{count} {seconds}"}
        print(f"{answers[request]}\nready", flush=True)
