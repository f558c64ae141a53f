"""How fast real engines run with the library and without it."""

import contextlib
import json
import os
import shutil
import signal
import sys

import engines
import rounds
from arms import (
    CPUS,
    ENVIRONMENTS,
    against_nothing,
    command_against_nothing,
    report_against_nothing,
)
from rounds import interleave, median, report
from support import BUILD, ROOT, ctl, read_until, run, started, stub_report


def llama():
    """llama-bench, everything on auto against no preload."""
    threads = ctl("plan", "--print", "threads").stdout.strip()
    command = [*engines.llama("llama-bench", threads), "-p", 256, "-n", 256, "-r", 2, "-o", "json"]

    def bench(env):
        prompt, decode = json.loads(run(command, env).stdout)
        return {"prefill": 1 / prompt["avg_ts"], "decode": decode["avg_ts"]}

    against_nothing("llama.cpp", lambda env: lambda: bench(env), {"prefill": 0.97, "decode": 0.97})


def take_turn(engine):
    os.killpg(engine.pid, signal.SIGCONT)
    print(file=engine.stdin, flush=True)
    figures = stub_report(read_until(engine, "ready"))
    os.killpg(engine.pid, signal.SIGSTOP)
    return figures


def in_turns(name, command):
    """These engines take seconds to start, and a shared machine drifts by a tenth in that time. So
    each round starts the three once, and has them take short turns with the other two stopped."""
    results = {which: [] for which in ENVIRONMENTS}
    for _ in range(rounds.ROUNDS):
        with contextlib.ExitStack() as running:
            arms = {}
            for which, env in ENVIRONMENTS.items():
                engine = running.enter_context(started(command, env))
                read_until(engine, "ready")
                os.killpg(engine.pid, signal.SIGSTOP)
                arms[which] = lambda engine=engine: take_turn(engine)
            for which, runs in interleave(arms, 12).items():
                results[which] += runs
    report_against_nothing(name, results, {"prefill": 0.97, "decode": 0.97})


def pytorch():
    """PyTorch on the CPU, likewise."""
    in_turns("PyTorch", engines.python_workload("pytorch"))


def onnx():
    """ONNX Runtime, likewise."""
    in_turns("ONNX Runtime", engines.python_workload("onnx"))


def gpu():
    """The CUDA program that scripts/gpu-check.sh builds, and PyTorch on CUDA, likewise."""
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
