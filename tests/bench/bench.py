"""The benchmark. It sizes itself to the CPUs that it finds; docs/measurements.md has the method."""

import argparse
import os
import platform
import signal
import sys

import crowded
import gpu
import light
import overhead
import rounds
import stub

USUAL = [
    stub.peers,
    stub.patch,
    stub.attach,
    stub.harmless,
    stub.ab,
    gpu.gpu,
    light.light,
    light.stress,
]
USUAL += [overhead.launch, overhead.create, overhead.start, overhead.idle, overhead.planning]
ENGINES = [crowded.llama, crowded.gomp, crowded.ollama, crowded.pytorch, crowded.whisper]
ENGINES += [crowded.onnx, crowded.visitor, gpu.vulkan, gpu.opencl]
SECTIONS = {section.__name__: section for section in USUAL + ENGINES}

parser = argparse.ArgumentParser(
    prog="scripts/bench.sh",
    formatter_class=argparse.RawDescriptionHelpFormatter,
    epilog="\n".join(f"{name:<9} {section.__doc__}" for name, section in SECTIONS.items()),
)
parser.add_argument("--rounds", type=int, default=rounds.ROUNDS)
parser.add_argument("--load", action="append", choices=crowded.LOADS, help="for real engines")
parser.add_argument("section", nargs="*", help="all before llama, unless some are named")
arguments = parser.parse_args()
if unknown := set(arguments.section) - set(SECTIONS):
    parser.error(f"unknown section: {', '.join(unknown)}")
if arguments.rounds < 1:
    parser.error("--rounds: expected 1 or more")
rounds.ROUNDS = arguments.rounds
crowded.chosen_loads = arguments.load or crowded.chosen_loads

signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that engines are ended
print(f"{len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}, {rounds.ROUNDS} rounds")
for section in [SECTIONS[name] for name in arguments.section] or USUAL:
    print(f"\n{section.__name__}: {section.__doc__}", flush=True)
    section()
print(f"\nTargets missed: {'; '.join(rounds.missed) or 'none'}")
