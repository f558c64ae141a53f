"""How fast engines run on a GPU or a software driver, with the library and without it."""

import shutil
import sys

from arms import CPUS, command_against_nothing
from rounds import median, report
from support import BUILD, ROOT, run


def gpu():
    """The CUDA program of scripts/gpu-check.sh, and PyTorch on CUDA, against no preload."""
    engine = BUILD.with_name(BUILD.name.removesuffix("-bench") + "-gpu") / "cuda-engine-static"
    if not shutil.which("nvidia-smi") or not engine.exists():
        print("  skipped: this needs an NVIDIA GPU, and scripts/gpu-check.sh run first")
        return
    for name, options in (("pinned host", ("--pin", CPUS[0])), ("unpinned", ())):
        results = command_against_nothing(f"CUDA, {name}", (engine, *options), {"decode": 0.97})
        for which in ("none", "auto"):
            report(f"CUDA, {name}: preemptions, {which}", median(results[which], "preemptions"))
    if not run([sys.executable, "-c", "import torch"], status=None).returncode:
        command_against_nothing(
            "PyTorch on CUDA",
            (sys.executable, ROOT / "tests/gpu/torch_decode.py"),
            {"decode": 0.97},
        )


def opencl():
    """A small OpenCL program on the first device, against no preload."""
    engine = BUILD / "opencl-engine"
    source = ROOT / "tests/gpu/opencl_engine.c"
    run(["cc", "-O2", "-pthread", f"-I{ROOT}", "-o", engine, source, "-lOpenCL"])
    command_against_nothing("OpenCL", (engine, 200), {"decode": 0.97})
