"""A pod with a small CPU limit on a large node. The node is made up: however many CPUs it shows,
all threads share the two real cores. The quota is real."""

import contextlib
import os
import re
import shlex
import tempfile
import unittest
from pathlib import Path

import loads
from support import BUILD

CPU_DIR = Path("/sys/devices/system/cpu")
# MKL and LLVM's OpenMP would count cores with the cpuid instruction, which cannot be made up.
TRUST_THE_FILES = ("MKL_DYNAMIC=FALSE", "KMP_TOPOLOGY_METHOD=cpuinfo")


def as_map(cpus, size):
    """As sysfs writes a mask: words of 32 bits, with commas between them."""
    digits = f"{sum(1 << cpu for cpu in cpus):0{-(-size // 32) * 8}x}"
    return ",".join(re.findall(".{8}", digits))


def node_files(size):
    """One socket of cores without SMT. Each has this machine's caches, and all share the last."""
    everyone, whole = range(size), f"0-{size - 1}"
    files = {f"cpu/{name}": whole for name in ("online", "possible", "present")}
    files |= {"cpu/kernel_max": 1023, "list": whole, "cpuinfo": ""}
    files |= {"node/online": 0, "node/possible": 0, "node/node0/cpulist": whole}
    files["node/node0/cpumap"] = as_map(everyone, size)
    model = Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    model = re.sub(r"^(siblings|cpu cores)\s*:.*", rf"\1\t: {size}", model, flags=re.M)
    for cpu in everyone:
        own = {"topology/core_id": cpu, "topology/physical_package_id": 0}
        sets = {f"topology/{name}": [cpu] for name in ("thread_siblings", "core_cpus")}
        sets |= {f"topology/{name}": everyone for name in ("core_siblings", "package_cpus")}
        for name, cpus in sets.items():
            own |= {name: as_map(cpus, size), f"{name}_list": whole if cpus[1:] else cpu}
        for cache in CPU_DIR.glob("cpu0/cache/index*"):
            facts = ("level", "type", "size", "coherency_line_size")
            read = {name: (cache / name).read_text().strip() for name in facts}
            shared = read["level"] == "3"
            read["shared_cpu_map"] = as_map(everyone if shared else [cpu], size)
            read["shared_cpu_list"] = whole if shared else cpu
            own |= {f"cache/{cache.name}/{name}": value for name, value in read.items()}
        files |= {f"cpu/cpu{cpu}/{name}": value for name, value in own.items()}
        numbered = r"^(processor|core id|apicid|initial apicid)\s*:.*"
        files["cpuinfo"] += re.sub(numbered, rf"\1\t: {cpu}", model, flags=re.M) + "\n\n"
    return files


@contextlib.contextmanager
def pod(cpus, node):
    """Yields the words to put before a command, as loads.quota does. The mounts are in a namespace
    of that command's own, where its cgroup is the root, as in a container."""
    if os.geteuid():
        raise unittest.SkipTest("needs root")
    with tempfile.TemporaryDirectory() as folder, loads.quota(cpus) as quota:
        for name, value in node_files(node).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(f"{value}".removesuffix("\n") + "\n")
        mounts = {
            CPU_DIR: f"{folder}/cpu",
            CPU_DIR.with_name("node"): f"{folder}/node",
            Path("/proc/cpuinfo"): f"{folder}/cpuinfo",
            Path("/sys/fs/cgroup/cpuset/cpuset.cpus"): f"{folder}/list",
            next(it for it in quota.group.parents if it.is_mount()): quota.group,
        }
        binds = [
            shlex.join(["mount", "--bind", str(source), str(target)])
            for target, source in mounts.items()
            if target.exists()
        ]
        inside = ("unshare", "--mount", "--cgroup", "sh", "-c", " && ".join([*binds, 'exec "$@"']))
        words = loads.Quota(
            (BUILD / "large-node", node, *quota, *inside, "sh", "env", *TRUST_THE_FILES)
        )
        words.group = quota.group
        yield words
