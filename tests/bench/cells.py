"""What is measured. A cell is a row in a scene, and its arms are the ways to run it."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import loads
import servers
import service


@dataclass
class Row:
    title: str
    engine: str  # what scripts/engines.sh installs for it
    serve: Callable  # from servers.py
    request: Callable | None = None  # for a server that is asked from outside
    can_wait_passively: bool = True


def python(title: str, engine: str, workload: str, **options: bool) -> Row:
    return Row(title, engine, partial(servers.workload, engine, workload), **options)


def decode(server: servers.Server) -> None:
    server.text(6)


def prompt(server: servers.Server) -> None:
    server.prompt()


ROWS = {
    "llama": Row("llama.cpp, decode", "llama", servers.llama, decode),
    "llama-prompt": Row("llama.cpp, prompt", "llama", servers.llama, prompt),
    "llama-gomp": Row("llama.cpp on GNU OpenMP, decode", "llama", servers.llama_gomp, decode),
    "ollama": Row("ollama, decode", "ollama", servers.ollama, decode, can_wait_passively=False),
    "whisper": Row("whisper.cpp", "whisper", servers.whisper, prompt),
    "vulkan": Row("llama.cpp on Vulkan, decode", "vulkan", servers.llama_vulkan, decode),
    "pytorch": python("PyTorch", "torch", "pytorch"),
    "pytorch-compiled": python("PyTorch, compiled", "torch", "pytorch-compiled"),
    "pytorch-conda": python("PyTorch on LLVM OpenMP", "pytorch", "pytorch"),
    "onnx": python("ONNX Runtime", "wheels", "onnx"),
    "onnx-old": python("ONNX Runtime 1.22", "onnx-old", "onnx"),
    "openvino": python("OpenVINO", "wheels", "openvino", can_wait_passively=False),
    "ctranslate2": python("CTranslate2", "wheels", "ctranslate2"),
    "faiss": python("faiss", "wheels", "faiss"),
    "xgboost": python("XGBoost", "wheels", "xgboost"),
    "lightgbm": python("LightGBM", "wheels", "lightgbm"),
    "sklearn": python("scikit-learn", "wheels", "sklearn"),
    "numpy": python("numpy", "wheels", "numpy"),
    "scipy": python("numpy, then scipy", "wheels", "scipy"),
    "three-onnx": python("Three ONNX Runtime sessions", "wheels", "three-onnx"),
    "numpy-pytorch": python("numpy, then PyTorch", "torch", "numpy-pytorch"),
    "pytorch-onnx": python("PyTorch, then ONNX Runtime", "torch", "pytorch-onnx"),
    "tensorflow": python("TensorFlow", "xla", "tensorflow", can_wait_passively=False),
    "jax": python("JAX", "xla", "jax", can_wait_passively=False),
}
SERVICES = {
    f"http-{name}-{workers}": Row(
        f"FastAPI, {ROWS[name].title}, -w {workers}", "http", partial(service.serve, name, workers)
    )
    for name in ("onnx", "pytorch")
    for workers in (1, 2, 4)
}
ROWS |= SERVICES


@dataclass
class Scene:
    title: str
    limit: Callable = partial(contextlib.nullcontext, ())  # each arm gets one of its own
    neighbour: Callable = contextlib.nullcontext
    copies: int = 1
    asked: int | None = None
    pause: float = 0
    load: float = 1  # a client's share of time in requests, so its rate still goes by their latency
    period: float = 0.1  # a turn is a whole number of these, so that its phase does not matter


SCENES = {
    "idle": Scene("Idle"),
    "mask-1": Scene("Mask of 1 CPU", limit=loads.one_cpu),
    "quota-1": Scene("Quota of 1 CPU", limit=partial(loads.quota, 1)),
    "quota-1.5": Scene("Quota of 1.5", limit=partial(loads.quota, 1.5)),
    "neighbour": Scene("Busy neighbour", neighbour=loads.neighbour),
    "two-copies": Scene("Two copies", copies=2),
    "asks-8": Scene("Asks for 8, quota of 1", limit=partial(loads.quota, 1), asked=8),
    "pauses": Scene("Pauses of 20 ms", pause=0.02),
    "tenth": Scene("A tenth of the load", load=0.1, period=1),
    "tenth-1.5": Scene(
        "A tenth, quota of 1.5", limit=partial(loads.quota, 1.5), load=0.1, period=1
    ),
    "many-threads": Scene("Neighbour with 8 loops", neighbour=partial(loads.neighbour, 8)),
    "low-weight": Scene("Neighbour of low weight", neighbour=loads.light_neighbour),
    "niced": Scene("Niced, in another cgroup", neighbour=loads.niced_neighbour),
    "bursts": Scene("Neighbour in bursts", neighbour=partial(loads.bursts, 0.02, 0.1)),
    "visitor": Scene("Neighbour comes and goes", neighbour=partial(loads.bursts, 2, 4), period=4),
}


@dataclass
class Arm:
    threads: int | None = None  # through the runtime's own option, or threadpoolctl
    env: dict[str, object] = field(default_factory=dict)
    preloaded: bool = False


UNPLACED = {f"PLACE_{role}_CPUS": "off" for role in ("AUX", "HOST", "WORKER")}
ARMS = {
    "plain": Arm(),
    "libplace": Arm(preloaded=True),
    "sizing": Arm(env=UNPLACED, preloaded=True),
    "1-thread": Arm(threads=1),
    "2-threads": Arm(threads=2),
    "passive": Arm(env={"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": 4}),
    "omp-1": Arm(env={"OMP_NUM_THREADS": 1}),
}
USUAL_ARMS = ["1-thread", "2-threads", "passive"]


def by_hand(names: Iterable[str]) -> list[str]:
    """Those that libplace has to match. ONNX Runtime left alone can escape its mask, so plain is
    one only where there is no other."""
    tuned = [name for name in names if name in ARMS and not ARMS[name].preloaded]
    return [name for name in tuned if name != "plain"] or ["plain"]


CROWDED = ["quota-1", "neighbour", "two-copies"]
SLICES = {
    "headline": (["onnx", "pytorch", "numpy"], ["idle", *CROWDED]),
    "ggml": (["llama", "ollama"], ["idle", *CROWDED]),
    "engines": (["onnx-old", "openvino", "ctranslate2", "faiss"], CROWDED),
    "models": (["xgboost", "lightgbm", "sklearn"], ["idle", *CROWDED]),
    "pools": (["three-onnx", "numpy-pytorch", "pytorch-onnx", "scipy"], ["idle", "pauses"]),
    "limits": (["onnx", "pytorch", "numpy"], ["mask-1", "quota-1.5", "asks-8", "pauses"]),
    "neighbours": (["llama", "onnx", "pytorch"], ["many-threads", "low-weight", "bursts"]),
    "services": ([*SERVICES], ["idle", "quota-1", "quota-1.5", "tenth"]),
}
