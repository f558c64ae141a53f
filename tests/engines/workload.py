"""What the Python engines share."""

import sys
import time


def repeat(step, seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        step()


def serve(prompt, decode):
    """Answers servers.Script. prompt() returns a count of tokens, decode(count) the tokens."""
    print("ready", flush=True)
    for request, count in map(str.split, sys.stdin):
        start = time.perf_counter()
        result = prompt() if request == "prompt" else decode(int(count))
        seconds = time.perf_counter() - start
        answers = {"text": result, "prompt": f"{result} {seconds}", "decode": f"{count} {seconds}"}
        print(f"{answers[request]}\nready", flush=True)
