"""What is measured. A cell is a row in a scene, and its arms are the ways to run it."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import loads
import pods
import servers
import service
import stencil
from support import cores


@dataclass
class Row:
    title: str
    engine: str  # what scripts/engines.sh installs for it
    serve: Callable  # from servers.py
    request: Callable | None = None  # for a server that is asked from outside
    can_wait_passively: bool = True
    takes_callers: bool = False  # whether it serves several requests at a time
    takes_arrivals: bool = False  # whether it serves requests at given times


def python(title: str, engine: str, workload: str, **options: bool) -> Row:
    serve = partial(servers.workload, engine, workload)
    return Row(title, engine, serve, takes_callers=True, takes_arrivals=True, **options)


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
    "pytorch-tiny": python("PyTorch, one-element operations", "torch", "pytorch-tiny"),
    "onnx": python("ONNX Runtime", "wheels", "onnx"),
    "onnx-old": python("ONNX Runtime 1.22", "onnx-old", "onnx"),
    "openvino": python("OpenVINO", "wheels", "openvino", can_wait_passively=False),
    "ctranslate2": python("CTranslate2", "wheels", "ctranslate2"),
    "faiss": python("faiss", "wheels", "faiss"),
    "xgboost": python("XGBoost", "wheels", "xgboost"),
    "lightgbm": python("LightGBM", "wheels", "lightgbm"),
    "sklearn": python("scikit-learn", "wheels", "sklearn"),
    "arrow": python("Apache Arrow", "wheels", "arrow", can_wait_passively=False),
    "numpy": python("numpy", "wheels", "numpy"),
    "numpy-mkl": python("numpy on MKL", "pytorch", "numpy"),
    "scipy": python("numpy, then scipy", "wheels", "scipy"),
    "three-onnx": python("Three ONNX Runtime sessions", "wheels", "three-onnx"),
    "numpy-pytorch": python("numpy, then PyTorch", "torch", "numpy-pytorch"),
    "pytorch-onnx": python("PyTorch, then ONNX Runtime", "torch", "pytorch-onnx"),
    "tensorflow": python("TensorFlow", "xla", "tensorflow", can_wait_passively=False),
    "jax": python("JAX", "xla", "jax", can_wait_passively=False),
    **{
        f"numba-{layer}": python(f"numba, {layer}", "pools", f"numba-{layer}")
        for layer in ("workqueue", "omp", "tbb")
    },
    "ncnn": python("ncnn", "pools", "ncnn"),
    "paddle": python("PaddlePaddle", "pools", "paddle"),
    "litert": python("LiteRT", "pools", "litert", can_wait_passively=False),
    "tesseract": python("Tesseract", "pools", "tesseract"),
    "opencv": python("OpenCV", "pools", "opencv", can_wait_passively=False),
    "numexpr": python("numexpr", "pools", "numexpr", can_wait_passively=False),
    **{
        name.lower(): python(name, "others", name.lower(), can_wait_passively=False)
        for name in ("tokenizers", "polars", "DuckDB", "BLIS", "xgrammar", "sherpa-onnx")
    },
    "stencil": Row("Short regions on GNU OpenMP", "stencil", partial(stencil.serve, "gcc")),
    "stencil-llvm": Row("Short regions on LLVM OpenMP", "stencil", partial(stencil.serve, "clang")),
}
SERVICES = {
    f"http-{name}-{workers}": Row(
        f"FastAPI, {ROWS[name].title}, -w {workers}",
        "http",
        partial(service.embedding, name, workers),
        takes_callers=True,
    )
    for name in ("onnx", "pytorch")
    for workers in (1, 2, 4)
}
RETRIEVAL = {
    f"retrieval-{workers}": Row(
        f"Retrieval service, -w {workers}",
        "retrieval",
        partial(service.retrieval, workers),
        takes_callers=True,
    )
    for workers in (1, 2, 4)
}
ROWS |= SERVICES | RETRIEVAL
USUAL_ARMS = ("1-thread", "2-threads", "passive")
# Where callers share the CPUs, two threads that spin lose to two that sleep.
SHARING_ARMS = ("1-thread", "passive")


@dataclass
class Scene:
    title: str
    limit: Callable = partial(contextlib.nullcontext, ())  # each arm gets one of its own
    neighbour: Callable = contextlib.nullcontext
    copies: int = 1
    asked: int | None = None  # the count that the program sets, except in an arm tuned by hand
    callers: int | None = None  # request threads, or a service's clients
    offered: float = 0  # requests come at random times, at this share of what 1-thread can serve
    pause: float = 0
    load: float = 1  # a client's share of time in requests, so its rate still goes by their latency
    period: float = 0.1  # a turn is a whole number of these, so that its phase does not matter
    arms: tuple[str, ...] = USUAL_ARMS  # the settings by hand that can win here
    idle: bool = False  # this and the next choose among the targets
    crowded: bool = False

    @property
    def one_client(self) -> bool:
        return self.callers == 1 or self.load < 1


SCENES = {
    "idle": Scene("Idle", idle=True),
    "mask-1": Scene("Mask of 1 CPU", limit=loads.one_cpu),
    "quota-0.25": Scene("Quota of 0.25", limit=partial(loads.quota, 0.25)),
    "quota-0.5": Scene("Quota of 0.5", limit=partial(loads.quota, 0.5)),
    "quota-1": Scene("Quota of 1 CPU", limit=partial(loads.quota, 1), crowded=True),
    "quota-1.5": Scene("Quota of 1.5", limit=partial(loads.quota, 1.5)),
    "quota-2.5": Scene("Quota of 2.5", limit=partial(loads.quota, 2.5)),
    "neighbour": Scene("Busy neighbour", neighbour=loads.neighbour, crowded=True),
    "two-copies": Scene("Two copies", copies=2, crowded=True),
    "four-threads": Scene("Four request threads", callers=4, crowded=True),
    "one-client": Scene("One client", callers=1, period=0.5, arms=(), idle=True),
    "full-load": Scene("Full load", callers=4, period=1, arms=SHARING_ARMS, crowded=True),
    "pauses": Scene("Pauses of 20 ms", pause=0.02),
    "tenth": Scene("A tenth of the load", load=0.1, period=1),
    "tenth-0.5": Scene(
        "A tenth, quota of 0.5", limit=partial(loads.quota, 0.5), load=0.1, period=1
    ),
    "tenth-1.5": Scene(
        "A tenth, quota of 1.5", limit=partial(loads.quota, 1.5), load=0.1, period=1
    ),
    "many-threads": Scene("Neighbour with 8 loops", neighbour=partial(loads.neighbour, 8)),
    "low-weight": Scene("Neighbour of low weight", neighbour=loads.light_neighbour),
    "niced": Scene("Niced, in another cgroup", neighbour=loads.niced_neighbour),
    "bursts": Scene("Neighbour in bursts", neighbour=partial(loads.bursts, 0.02, 0.1)),
    "visitor": Scene("Neighbour comes and goes", neighbour=partial(loads.bursts, 2, 4), period=4),
}


def asking(count: int, name: str, arms: tuple[str, ...]) -> Scene:
    scene = SCENES[name]
    title = f"Asks for {count}, {scene.title[0].lower()}{scene.title[1:]}"
    return replace(scene, title=title, asked=count, arms=arms)


WIDE = {
    f"asks-{count}{suffix}": asking(count, name, arms)
    for count in (8, 32)
    for suffix, name, arms in (
        ("", "quota-1", ("1-thread", "2-threads")),
        ("-copies", "two-copies", SHARING_ARMS),
        ("-neighbour", "neighbour", SHARING_ARMS),
        ("-threads", "four-threads", SHARING_ARMS),
        ("-idle", "idle", ("2-threads",)),
    )
}
CLIENTS = {
    "asks-32-one-client": asking(32, "one-client", ()),
    "asks-32-full-load": asking(32, "full-load", SHARING_ARMS),
}
OPEN_LOOP = {
    f"load-{percent}": Scene(f"{percent}% load", copies=2, offered=percent / 100, period=1)
    for percent in (10, 25, 40, 55, 70, 85)
}
# These run on every core, where all the others run on two.
CORES = len(cores())
WHOLE_MACHINE = {
    f"machine-{name}": replace(
        scene, title=f"A worker a core, {scene.title}", copies=CORES, arms=SHARING_ARMS
    )
    for name, scene in OPEN_LOOP.items()
} | {
    "machine-quarter": Scene(
        "Quota of a quarter", limit=partial(loads.quota, CORES / 4), arms=("1-thread", "quarter")
    )
}
PODS = {
    f"pod-{cpus}-{node}": Scene(
        f"Pod of {cpus} on {node}",
        limit=partial(pods.pod, cpus, node),
        arms=("1-thread", "2-threads")[:cpus],
    )
    for cpus in (1, 2)
    for node in (32, 128)
}
SCENES |= PODS | WIDE | CLIENTS | OPEN_LOOP | WHOLE_MACHINE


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
    "quarter": Arm(threads=max(CORES // 4, 1)),
    "passive": Arm(env={"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": 4}),
    "omp-1": Arm(env={"OMP_NUM_THREADS": 1}),
}


def arm_names(row: Row, scene: Scene, named: list[str]) -> list[str]:
    """Named arms replace the scene's own. An open loop takes its rate from 1-thread."""
    names = ["plain", "libplace", *(named or scene.arms), *["1-thread"] * bool(scene.offered)]
    if not row.can_wait_passively:
        names = ["2-threads" if name == "passive" else name for name in names]
    return list(dict.fromkeys(names))


def count_for(arm: Arm, scene: Scene) -> int | None:
    """Whoever tunes a program by hand also takes out a count that is too high."""
    return arm.threads or (None if arm.env and not arm.preloaded else scene.asked)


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
    "quotas": (
        ["stencil", "stencil-llvm", "onnx"],
        ["quota-0.25", "quota-0.5", "quota-1.5", "quota-2.5", "tenth-0.5"],
    ),
    "width": (["pytorch", "numpy"], ["four-threads", *WIDE]),
    "pods": (["onnx", "pytorch", "numpy", "numba-omp", "ncnn"], [*PODS]),
    "pod-runtimes": (
        [name for name, row in ROWS.items() if row.engine in ("pools", "others")],
        ["idle", "pod-1-32"],
    ),
    "latency": (["onnx", "pytorch"], ["load-10", "load-40", "load-70"]),
    "chart": (["pytorch"], [*OPEN_LOOP]),
    "retrieval": ([*RETRIEVAL], ["one-client", "full-load", *CLIENTS]),
}
