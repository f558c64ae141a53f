"""Runs the commands of the README and the guide as they are printed, outside the checkout."""

import contextlib
import os
import re
import shutil
import tempfile
import unittest
import urllib.request
from pathlib import Path

from engines import HERE, program
from support import PLACECTL, ROOT, eventually, run, started

SERVICE = "gunicorn -w 4 app:app"
# Commands that another script runs, and words of that script which show it.
ELSEWHERE = {
    "pip install": ("tests/ship/test_wheel.py", "#subdirectory=scripts/python"),
    "cmake|cd build-release": ("scripts/test-install.sh", "cpack"),
    "scripts/test.sh": (".ci/run", "in_turn=(test "),
    "scripts/demo.sh": ("scripts/test-ship.sh", "scripts/demo.sh"),
}
# It cuts the measurements short, and changes nothing else.
WRAPPER = f"""#!/bin/sh
case $1 in
ab) shift; exec {PLACECTL} ab --rounds 2 "$@" ;;
tune) shift; exec {PLACECTL} tune --budget 20 "$@" ;;
esac
exec {PLACECTL} "$@"
"""


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.S)
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines()]


def answers():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), opener.open("http://127.0.0.1:8000/", timeout=20) as answer:
        return answer.status == 200


def has_four_workers(master):
    return len(Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text().split()) == 4


class ManualTest(unittest.TestCase):
    def test_commands_run_as_printed(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in "app.py", "batch.py":
            shutil.copy(HERE / "manual_app.py", folder / name)
        (folder / "placectl").write_text(WRAPPER)
        (folder / "placectl").chmod(0o755)
        env = {"PATH": f"{folder}:{program('torch', '')}:{os.environ['PATH']}", "HOME": folder}
        service = self.enterContext(contextlib.ExitStack())
        lines = commands("docs/guide.md")
        for line in lines + [it for it in commands("README.md") if it not in lines]:
            if script := next((it for start, it in ELSEWHERE.items() if re.match(start, line)), 0):
                self.assertIn(script[1], (ROOT / script[0]).read_text())
                continue
            if re.search("# needs an? .*GPU", line):
                continue
            if SERVICE in line:
                service.close()
                eventually(lambda: not answers())
            if not line.endswith(SERVICE):
                run(["sh", "-c", line], env, cwd=folder, timeout=300)
                continue
            log = service.enter_context((folder / "log").open("w"))
            command = ["sh", "-c", f"exec env {line}"]
            master = service.enter_context(started(command, env, cwd=folder, stderr=log))
            eventually(lambda master=master: answers() and has_four_workers(master))
            self.assertNotIn("was measured", (folder / "log").read_text())
