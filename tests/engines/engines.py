"""How each real engine is started, and the check of roles against what its threads do."""

import os
import time
from pathlib import Path

import tiny_gguf
from support import BUILD, cpu_times, ctl, ctl_json, mask_of

HERE = Path(__file__).parent


def program(engine, name):
    return Path(os.environ[f"{engine.upper()}_PREFIX"]) / "bin" / name


def python_workload(engine):
    return [program(engine, "python"), HERE / f"run_{engine}.py"]


def llama(name, threads):
    model = BUILD / "tiny.gguf"
    if not model.exists():
        tiny_gguf.write(model)
    return [program("llama", name), "-m", model, "-t", threads]


def role_faults(pid):
    """What is wrong in the roles of an engine that is decoding, going by the kernel's CPU times."""
    before = cpu_times(pid)
    time.sleep(1)
    loads = {tid: now - before[tid] for tid, now in cpu_times(pid).items() if tid in before}
    threads = [t for t in ctl_json("status", pid)["threads"] if t["tid"] in loads]
    busy = [t for t in threads if loads[t["tid"]] > 0.5]
    pins = [mask_of(t["tid"]) for t in busy]
    faults = {
        "not one host, and that busy": [t in busy for t in threads if t["role"] == "host"]
        != [True],
        "no busy worker": not any(t["role"] == "worker" for t in busy),
        "a busy helper": any(t["role"] == "helper" for t in busy),
        "busy threads without a CPU each": len({tuple(p) for p in pins if len(p) == 1})
        != len(busy),
    }
    return [fault for fault, found in faults.items() if found]


def check_roles(pid):
    """A pin is dropped for a while when the machine is disturbed, so this looks several times."""
    for _ in range(20):
        if not (faults := role_faults(pid)):
            print(f"\n{ctl('status', pid).stdout}")
            return
    raise AssertionError(f"{faults}\n{ctl('status', pid).stdout}")
