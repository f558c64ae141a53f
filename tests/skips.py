"""Usage: skips.py [--strict] LOG... Prints the tests that skipped, from the output of unittest -v
and of tests/preload/runner.c. A log's name is its stage's.

With --strict it fails if a test skipped for a reason that is not listed here. So a test cannot go
unrun for want of a package, and a new reason has to be judged when it first appears.
"""

import argparse
import re
import sys
from pathlib import Path

EXCUSES = {
    "an idle CPU": [r"needs an idle CPU"],
    "a privilege": [
        r"needs root",
        r"needs user namespaces",
        r"namespaces? (is|are) not allowed",
        r"cannot make a (mount namespace|cgroup)",
        r"this machine allows too few threads",
    ],
    "another kernel": [
        r"^this kernel (has no|does not)",
        r"^no seccomp here",
        r"^inotify reports O_PATH",
        r"^this file system keeps its files in memory",
        r"-fsanitize=\w+',\) does not run here",  # old sanitizers need less address randomisation
    ],
    "another build, in which it runs": [
        r"^qemu-user cannot",
        r"^sanitizers do not know",
        r"libc\.so\.6: version .* not found",  # glibc 2.28 beside the libraries of this system
    ],
    "data that is not published": [r"^DUMPS_DIR names no folder"],
    "the long run of scripts/test-ship.sh": [r"^needs --all$"],
}
UNITTEST_NAME = re.compile(r"\s*\w+ \((\w+\.[\w.]+)\)")
UNITTEST_SKIP = re.compile(r"""\bskipped (['"])(.*)\1$""")
RUNNER_SKIP = re.compile(r"(\w+): skipped \([\d.]+ s\)$")
RUNNER_NEXT = re.compile(r"\w+: .* \([\d.]+ s\)$|\d+ passed, ")


def find_skips(log: str) -> list[tuple[str, str]]:
    """Each test's name and reason. The C runner prints what a case wrote, the reason last."""
    found, name, in_case = [], "a test", False
    for line in log.splitlines():
        in_case = in_case and not RUNNER_NEXT.match(line)
        if in_case:
            found[-1] = (found[-1][0], line)
        elif case := RUNNER_SKIP.match(line):
            found.append((case[1], ""))
            in_case = True
        else:
            name = named[1] if (named := UNITTEST_NAME.match(line)) else name
            if skip := UNITTEST_SKIP.search(line):
                found.append((name, skip[2]))
    return found


def excuse(reason: str) -> str | None:
    matching = (
        what for what, patterns in EXCUSES.items() if any(re.search(p, reason) for p in patterns)
    )
    return next(matching, None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("logs", nargs="+", type=Path)
    arguments = parser.parse_args()
    skips = [
        (log.stem, name, reason)
        for log in arguments.logs
        for name, reason in find_skips(log.read_text(errors="replace"))
    ]
    print("Skipped on this machine:" if skips else "No test was skipped.")
    for stage, name, reason in skips:
        verdict = f"wants {excuse(reason)}" if excuse(reason) else "CAN RUN HERE"
        print(
            f"  {stage}: {name}: {reason} [{verdict}]"
            if arguments.strict
            else f"  {name}: {reason}"
        )
    if arguments.strict and not all(excuse(reason) for *_, reason in skips):
        print("Install what those tests need in their script, or add the reason to tests/skips.py.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
