"""How fast GPU engines run on a stand-in or a software driver, with the library and without it.
scripts/gpu-check.sh measures on a real GPU."""

import loads
from arms import arm, command_against_nothing, on_two_cpus
from engines import program
from rounds import interleave, report, speed
from support import BUILD, ROOT, RUN, run


@on_two_cpus
def polling():
    """A service in vLLM's shape, whose processes poll, under quotas and without one."""
    service = (program("torch", "python"), ROOT / "tests/stub/service.py")
    for cpus, ranks in (None, 1), (None, 2), (1.5, 2), (1, 2):
        with loads.quota(cpus) as quota:
            plain = (*quota, *service, "--ranks", ranks)
            env = {"PYTHONPATH": ROOT / "tests"}
            commands = {
                "none": plain,
                "again": plain,
                "libplace": (*quota, *RUN, *plain[len(quota) :]),
            }
            if cpus:
                commands["sleeps by hand"] = (*plain, "--sleep")
                commands["one tokenizer by hand"] = (*plain, "--tokenizers", 1)
            results = interleave({name: arm(*words, env=env) for name, words in commands.items()})
        none, scene = results.pop("none"), f"{ranks + 2} processes, quota {cpus or 'none'}"
        control = speed(results.pop("again"), none, "decode")
        for name, runs in results.items():
            floor = 0.98 if name == "libplace" else None
            report(f"{scene}: {name}", speed(runs, none, "decode"), floor, control=control)
        report(f"{scene}: libplace, 99th percentile", speed(results["libplace"], none, "p99"))


def opencl():
    """A small OpenCL program on the first device, against no preload."""
    engine = BUILD / "opencl-engine"
    source = ROOT / "tests/gpu/opencl_engine.c"
    run(["cc", "-O2", "-pthread", f"-I{ROOT}", "-o", engine, source, "-lOpenCL"])
    command_against_nothing("OpenCL", (engine, 200), {"decode": 0.97})
