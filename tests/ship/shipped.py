"""What the tests of the wheel and of the image share."""

import os
import re
from pathlib import Path

from support import BUILD, ROOT, await_masks, live_stub, use_two_cores

DIST = Path(f"{BUILD}-dist")
VERSION = re.search(r"libplace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
INSTALLERS = os.environ.get("INSTALLERS")
A, B = use_two_cores()


def check_main_job(program, env, while_running=lambda stub: None):
    """`program` ends with a stub engine, whose helpers have to leave its host's CPU."""
    env = env | {"PLACE_RULES": "helper:lib=stub-engine"}
    options = ("--host-cpu", A, "--warmup-ms", 0)
    with live_stub(*options, env=env, program=program) as stub:
        await_masks(dict.fromkeys(stub.tids["helper"], [B]))
        while_running(stub)
