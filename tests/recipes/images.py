"""`images.py FOLDER VENV` makes images.tar from local files, as `docker save` would write it. No
image knows of libplace. VENV has ONNX Runtime for the system's Python."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent
folder, venv = map(Path, sys.argv[1:])
ZLIB = "/lib/x86_64-linux-gnu/libz.so.1"
BZIP2 = "/lib/x86_64-linux-gnu/libbz2.so.1"
UNUSED = re.compile(r"/(tests?|config-[^/]*|transformers|tools|libonnxruntime\.so[^/]*)$")


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def at_own_paths(*paths):
    return {str(path): path for path in paths}


def libraries_of(*programs):
    found = re.findall(r"(/\S+) \(0x", output("ldd", *programs))
    return at_own_paths(*(path for path in found if not path.startswith(str(venv))))


def layer_of(files):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as tar:
        for name, path in files.items():
            tar.add(path, name, filter=lambda entry: None if UNUSED.search(entry.name) else entry)
    return layer.getvalue()


def add(tar, name, content):
    entry = tarfile.TarInfo(name)
    entry.size = len(content)
    tar.addfile(entry, io.BytesIO(content))
    return name


def add_image(tar, name, files, **config):
    layer = layer_of(files)
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    description = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
    return {
        "RepoTags": [f"localhost/{name}:latest"],
        "Config": add(tar, f"{name}.json", json.dumps(description).encode()),
        "Layers": [add(tar, f"{name}.tar", layer)],
    }


probe, musl = folder / "probe", folder / "musl-probe"
output("gcc", "-D_GNU_SOURCE", "-fopenmp", HERE / "probe.c", "-o", probe)
output("musl-gcc", HERE / "probe.c", "-o", musl)
preload = folder / "ld.so.preload"
preload.write_text(f"{BZIP2}\n")
site = next(venv.glob("lib/*/site-packages"))
stdlib = Path(output("/usr/bin/python3", "-c", "import os; print(os.__file__)").strip()).parent
packages = {f"/site/{name}": site / name for name in ("numpy", "numpy.libs", "onnxruntime")}
modules = [*site.glob("onnxruntime/capi/*pybind11*.so"), *stdlib.glob("lib-dynload/_ctypes.*")]
python = at_own_paths("/usr/bin/python3", stdlib) | libraries_of("/usr/bin/python3", *modules)

with tarfile.open(folder / "images.tar", "w") as tar:
    manifest = [
        add_image(
            tar,
            "openmp",
            {"/probe": probe, "/etc/ld.so.preload": preload}
            | at_own_paths(ZLIB, BZIP2)
            | libraries_of(probe),
            Cmd=["/probe"],
            Env=[f"LD_PRELOAD={ZLIB}"],
        ),
        add_image(
            tar, "musl", {"/probe": musl} | at_own_paths("/lib/ld-musl-x86_64.so.1"), Cmd=["/probe"]
        ),
        add_image(tar, "pause", {"/sleep": shutil.which("busybox")}, Cmd=["/sleep", "inf"]),
        add_image(
            tar,
            "model",
            python | packages | {"/model.py": HERE / "model.py"},
            Cmd=["/usr/bin/python3", "/model.py"],
            Env=["PYTHONPATH=/site", "ORT_DISABLE_TELEMETRY=1"],
        ),
    ]
    add(tar, "manifest.json", json.dumps(manifest).encode())
