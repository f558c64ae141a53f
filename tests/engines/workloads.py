"""One small program for each runtime, shared by the benchmark and the differential test.

`workloads.py NAME THREADS` loads one, with 0 for the runtime's default count, and answers
servers.Workload. A workload returns two functions: one that serves a request and returns an array,
and one that returns the thread counts which the program can read back.
"""

import hashlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

import models
import numpy
import pool_workloads
from workload import THREAD_SETUP, Program, in_every_thread, scheduled_requests, timed_requests

normal = partial(numpy.random.default_rng(1).standard_normal, dtype=numpy.float32)
ONES = numpy.ones((1, 32), numpy.int64)
TEXT = {"input_ids": ONES.cumsum(1) + 2000, "attention_mask": ONES, "token_type_ids": ONES * 0}


def pools(threads: int) -> Callable[[], list[int]]:
    """Limits the OpenMP and BLAS pools that are loaded, and returns the reader of their counts."""
    import threadpoolctl

    controller = threadpoolctl.ThreadpoolController()
    if threads > len(os.sched_getaffinity(0)):
        # MKL would cut the count to this machine's cores, which a larger machine's would not be.
        for mkl in controller.select(internal_api="mkl").lib_controllers:
            mkl.dynlib.MKL_Set_Dynamic(0)
    in_every_thread(partial(controller.limit, limits=threads or None))
    libraries = sorted(controller.lib_controllers, key=lambda library: library.filepath)
    return lambda: [library.num_threads for library in libraries]


def blas(threads: int) -> Program:
    matrix = normal((384, 384))
    return lambda: numpy.tanh(matrix @ matrix), pools(threads)


def scipy_solve(threads: int) -> Program:
    """numpy and scipy each bring their own OpenBLAS."""
    import scipy.linalg

    matrix = normal((384, 384)) + 60 * numpy.eye(384, dtype=numpy.float32)  # well conditioned
    return lambda: scipy.linalg.solve(matrix @ matrix, matrix), pools(threads)


def onnx(threads: int) -> Program:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if os.environ.get("OMP_WAIT_POLICY") == "passive":  # it has no variable of its own for this
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(models.minilm(), options)
    return lambda: session.run(None, TEXT)[0], lambda: [options.intra_op_num_threads]


def openvino(threads: int) -> Program:
    sys.modules["openvino_telemetry"] = None  # or the import reports itself over the network
    from openvino import Core

    model = Core().compile_model(models.minilm(), "CPU", {"INFERENCE_NUM_THREADS": threads})
    own = threading.local()  # an infer request serves one caller at a time
    in_every_thread(lambda: setattr(own, "request", model.create_infer_request()))
    return (
        lambda: own.request.infer(TEXT, share_inputs=True)[0],
        lambda: [model.get_property("INFERENCE_NUM_THREADS")],
    )


def ctranslate2(threads: int) -> Program:
    """Whisper's encoder on two seconds of sound."""
    import tiny_whisper
    from ctranslate2 import StorageView
    from ctranslate2.models import Whisper

    with tempfile.TemporaryDirectory() as folder:
        tiny_whisper.write(Path(folder))
        model = Whisper(folder, intra_threads=threads)
    sound = StorageView.from_array(normal((1, 80, 200)))
    return lambda: numpy.array(model.encode(sound)), lambda: [model.num_workers]


def faiss(threads: int, queries: int = 16) -> Program:
    from faiss import IndexFlatL2

    index, wanted = IndexFlatL2(64), normal((queries, 64))
    index.add(normal((50000, 64)))
    return lambda: index.search(wanted, 20)[1], pools(threads)


def table() -> tuple[numpy.ndarray, numpy.ndarray]:
    rows = normal((2000, 16))
    return rows, numpy.sin(rows).sum(1)


def xgboost(threads: int) -> Program:
    from xgboost import XGBRegressor

    rows, labels = table()
    model = XGBRegressor(n_estimators=50, n_jobs=1).fit(rows, labels)
    model.set_params(n_jobs=threads or -1)
    return lambda: model.predict(rows), pools(0)


def lightgbm(threads: int) -> Program:
    from lightgbm import LGBMRegressor

    rows, labels = table()
    model = LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1).fit(rows, labels).booster_
    return lambda: model.predict(rows, num_threads=threads), pools(0)


def sklearn(threads: int) -> Program:
    from sklearn.neighbors import NearestNeighbors

    if threads > len(os.sched_getaffinity(0)):
        os.environ["OMP_NUM_THREADS"] = str(threads)  # or it cuts the count to this machine's cores
    rows, _ = table()
    model = NearestNeighbors(algorithm="brute").fit(rows)
    return lambda: model.kneighbors(rows[:1024])[1], pools(threads)


def arrow(threads: int) -> Program:
    """Parses 3 MB of CSV, in blocks that its pool shares out."""
    import pyarrow.csv

    if threads:
        pyarrow.set_cpu_count(threads)
    lines = (",".join(map(str, row)) for row in normal((20000, 16)))
    text = pyarrow.py_buffer("\n".join(lines).encode())
    options = pyarrow.csv.ReadOptions(block_size=1 << 17, autogenerate_column_names=True)
    return lambda: pyarrow.csv.read_csv(text, options)[0].to_numpy(), lambda: [pyarrow.cpu_count()]


def import_torch(threads: int) -> Any:
    import torch

    if threads:
        torch.set_num_threads(threads)
    in_every_thread(partial(torch.set_grad_enabled, False))
    torch.manual_seed(1)
    return torch


def pytorch(threads: int, compiled: bool = False) -> Program:
    """Three layers of MiniLM's shape."""
    torch = import_torch(threads)
    layers = [torch.nn.TransformerEncoderLayer(384, 12, 1536, batch_first=True) for _ in range(3)]
    model, text = torch.nn.Sequential(*layers).eval(), torch.randn(1, 32, 384)
    model = torch.compile(model) if compiled else model
    return lambda: model(text).numpy(), lambda: [torch.get_num_threads()]


def tiny_operations(threads: int) -> Program:
    """A thousand operations on one element, so that any cost of beginning a call shows."""
    torch = import_torch(threads)
    one = torch.ones(1)

    def step() -> numpy.ndarray:
        total = one
        for _ in range(1000):
            total = total + one
        return total.numpy()

    return step, lambda: [torch.get_num_threads()]


def traced(threads: int, how: str) -> Program:
    """Runs eagerly until a SIGUSR1, and from then on compiled or exported. The number of graphs
    that were compiled is among the counts."""
    torch = import_torch(threads)
    from torch._dynamo.utils import counters

    layers = [torch.nn.TransformerEncoderLayer(128, 4, 256) for _ in range(3)]
    model, text = torch.nn.Sequential(*layers).eval(), torch.randn(64, 4, 128)
    tracers = {
        "compile": lambda: torch.compile(model, backend="eager"),  # Inductor takes a minute
        "export": lambda: torch.export.export(model, (text,), strict=True).module(),
    }
    trace, asked = cache(tracers[how]), []
    signal.signal(signal.SIGUSR1, lambda *_: asked.append(True))
    return (
        lambda: (trace() if asked else model)(text).numpy(),
        lambda: [torch.get_num_threads(), counters["stats"]["unique_graphs"]],
    )


def numpy_then_pytorch(threads: int) -> Program:
    torch, matrix = import_torch(threads), normal((384, 384))
    return lambda: torch.tanh(torch.from_numpy(matrix @ matrix)).numpy(), pools(threads)


def data_loader(threads: int) -> Program:
    """Forks workers from a process that computes. Their counts are part of the result."""
    torch = import_torch(threads)
    matrix = torch.randn(256, 256)

    def in_worker(indices: list[int]) -> Any:
        batch = matrix[indices] @ matrix
        batch[0, :2] = torch.tensor([torch.get_num_threads(), len(os.sched_getaffinity(0))])
        return batch

    options = {"num_workers": 2, "multiprocessing_context": "fork", "collate_fn": in_worker}
    loader = torch.utils.data.DataLoader(range(256), batch_size=64, **options)
    return lambda: (torch.cat(list(loader)) @ matrix).numpy(), lambda: [torch.get_num_threads()]


def feed_forward(relu: Callable[[Any], Any], text: Any, weights: list[Any]) -> Any:
    for up, down in weights:
        text = relu(text @ up) @ down
    return text


def feed_forward_inputs() -> tuple[numpy.ndarray, list[list[numpy.ndarray]]]:
    """Three of MiniLM's feed-forward blocks."""
    shapes = [(384, 1536), (1536, 384)]
    return normal((64, 384)), [[normal(shape) / 30 for shape in shapes] for _ in range(3)]


def tensorflow(threads: int) -> Program:
    import tensorflow as tf

    counts = tf.config.threading
    counts.set_intra_op_parallelism_threads(threads)
    text, weights = tf.nest.map_structure(tf.constant, feed_forward_inputs())
    model = tf.function(lambda text: feed_forward(tf.nn.relu, text, weights))
    return lambda: model(text).numpy(), lambda: [counts.get_intra_op_parallelism_threads()]


def jax(threads: int) -> Program:
    if threads:
        os.environ["PJRT_NPROC"] = str(threads)  # it has no option for this
    from jax import device_count, device_put, jit, nn

    model, inputs = jit(partial(feed_forward, nn.relu)), device_put(feed_forward_inputs())
    return lambda: numpy.asarray(model(*inputs)), lambda: [device_count()]


def in_turn(*workloads: Callable[[int], Program]) -> Callable[[int], Program]:
    def load(threads: int) -> Program:
        steps, counts = zip(*(workload(threads) for workload in workloads), strict=True)
        return (
            lambda: numpy.concatenate([step() for step in steps]),
            lambda: [count for read in counts for count in read()],
        )

    return load


WORKLOADS = {
    "numpy": blas,
    "scipy": scipy_solve,
    "onnx": onnx,
    "openvino": openvino,
    "ctranslate2": ctranslate2,
    "faiss": faiss,
    "faiss-one-query": partial(faiss, queries=1),
    "xgboost": xgboost,
    "lightgbm": lightgbm,
    "sklearn": sklearn,
    "arrow": arrow,
    "pytorch": pytorch,
    "pytorch-compiled": partial(pytorch, compiled=True),
    "pytorch-tiny": tiny_operations,
    "late-compile": partial(traced, how="compile"),
    "late-export": partial(traced, how="export"),
    "data-loader": data_loader,
    "tensorflow": tensorflow,
    "jax": jax,
    "three-onnx": in_turn(onnx, onnx, onnx),
    "numpy-pytorch": numpy_then_pytorch,
    "pytorch-onnx": in_turn(pytorch, onnx),
} | pool_workloads.WORKLOADS


def digest(array: numpy.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()


def environments() -> list[dict[str, str]]:
    """Python's own copy, and the one that a child inherits."""
    lines = subprocess.check_output(["env", "-0"], text=True).split("\0")[:-1]
    return [dict(os.environ), dict(line.split("=", 1) for line in lines)]


@cache
def request_threads(count: int) -> list[ThreadPoolExecutor]:
    """They last as a server's do, since OpenMP keeps a team for each thread that has called it."""
    threads = [ThreadPoolExecutor(1) for _ in range(count)]
    for thread in threads:
        for setup in THREAD_SETUP:
            thread.submit(setup).result()
    return threads


def concurrent_requests(step: Callable[[], Any], callers: int, *pace: float) -> list[Any]:
    running = [thread.submit(timed_requests, step, *pace) for thread in request_threads(callers)]
    return [span for caller in running for span in caller.result()]


def serve(step: Callable[[], Any], counts: Callable[[], list[int]]) -> None:
    def observe() -> dict[str, Any]:
        cpus = [os.cpu_count(), len(os.sched_getaffinity(0))]
        result = step()
        rough = f"{numpy.abs(result).sum(dtype=float):.4g}"  # which low bits do not change
        return {"result": digest(result), "rough": rough, "counts": counts(), "cpus": cpus}

    requests = {
        "observe": observe,
        "environments": environments,
        "requests": partial(timed_requests, step),
        "concurrent_requests": partial(concurrent_requests, step),
        "scheduled_requests": partial(scheduled_requests, step),
    }
    step()
    print("ready", flush=True)
    for name, *arguments in map(json.loads, sys.stdin):
        print(f"{json.dumps(requests[name](*arguments))}\nready", flush=True)


if __name__ == "__main__":
    serve(*WORKLOADS[sys.argv[1]](int(sys.argv[2])))
