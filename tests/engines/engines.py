"""Where the real engines are installed. scripts/common.sh sets the variables."""

import os
from pathlib import Path

HERE = Path(__file__).parent


def program(engine, name):
    return Path(os.environ[f"{engine.upper()}_PREFIX"]) / "bin" / name
