"""Where the real engines are installed. scripts/engines.sh sets the variables."""

import os
from pathlib import Path

HERE = Path(__file__).parent
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network


def program(engine, name):
    return Path(os.environ[f"{engine.upper().replace('-', '_')}_PREFIX"]) / "bin" / name
