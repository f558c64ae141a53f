"""`width_cases.py NAME [ARGUMENT]` runs a program that has set 8 threads. It prints "ok" if its
results are right and every count that it can read, wherever it reads it, is 8."""

import ctypes
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import threadpoolctl

COUNT = 8


def check_counts():
    counts = {it["num_threads"] for it in threadpoolctl.threadpool_info() if it["user_api"] in APIS}
    if "torch" in sys.modules:
        counts.add(sys.modules["torch"].get_num_threads())
    assert counts == {COUNT}, counts


def import_torch():
    import torch

    APIS.append("openmp")
    torch.set_num_threads(COUNT)
    torch.manual_seed(1)
    return torch


def operators():
    """Operators that keep a buffer for each thread, or hand their work to a library."""
    torch = import_torch()
    functional, linalg = torch.nn.functional, torch.linalg
    square, long, images = torch.randn(200, 200), torch.randn(200000), torch.randn(4, 16, 40, 40)
    kernel, heads = torch.randn(16, 16, 3, 3), torch.randn(2, 4, 96, 32)
    steps = [
        lambda: square @ square,
        lambda: linalg.solve(square + 40 * torch.eye(200), square),
        lambda: linalg.svdvals(square),
        lambda: torch.fft.rfft(long).abs(),
        lambda: long.sort()[0],
        lambda: long.sum() + long.var() + long.cumsum(0),
        lambda: long.histc(50),
        lambda: (long > 2).nonzero().float(),
        lambda: square.relu().to_sparse_csr() @ square,
        lambda: functional.conv2d(images, kernel),
        lambda: functional.batch_norm(
            images.to(memory_format=torch.channels_last), None, None, training=True
        ),
        lambda: functional.scaled_dot_product_attention(heads, heads, heads),
    ]
    torch.set_num_threads(1)
    expected = [step() for step in steps]
    torch.set_num_threads(COUNT)

    def run_all(_):
        for step, right in zip(steps, expected, strict=True):
            torch.testing.assert_close(step(), right, rtol=1e-3, atol=1e-2)
            assert torch.get_num_threads() == COUNT

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run_all, range(6)))


def callbacks():
    """Python that runs inside a backward pass, and inside an operator."""
    torch = import_torch()
    seen = []

    class Twice(torch.autograd.Function):
        @staticmethod
        def forward(_, value):
            return value * 2

        @staticmethod
        def backward(_, gradient):
            seen.append(check_counts())
            doubled = gradient @ (2 * torch.eye(gradient.shape[-1]))
            seen.append(check_counts())
            return doubled

    library = torch.library.Library("python", "DEF")
    library.define("square(Tensor value) -> Tensor")
    library.impl("square", lambda value: seen.append(check_counts()) or value @ value, "CPU")
    norm, weight = torch.nn.LayerNorm(256), torch.randn(256, 256, requires_grad=True)
    weight.register_hook(lambda _: seen.append(check_counts()))
    gradients = []
    for _ in range(6):
        norm(Twice.apply(norm(weight @ weight))).square().sum().backward()
        gradients.append(weight.grad)
        weight.grad = None
        torch.ops.python.square(weight.detach())
        torch.testing.assert_close(gradients[-1], gradients[0], rtol=1e-2, atol=1e-4)
    assert len(seen) == 6 * 4


def borrowed_memory():
    """Python runs when a tensor frees another library's array, and the other way round."""
    torch, seen, python = import_torch(), [], ctypes.pythonapi
    python.PyCapsule_GetPointer.restype = ctypes.c_void_p

    class Array(numpy.ndarray):
        def __del__(self):
            seen.append(torch.get_num_threads())

    for _ in range(20):
        torch.from_dlpack(numpy.ones(3).view(Array))
        capsule = ctypes.py_object(torch.to_dlpack(torch.from_numpy(numpy.ones(3))))
        managed = python.PyCapsule_GetPointer(capsule, b"dltensor")
        python.PyCapsule_SetName(capsule, b"used_dltensor")
        deleter = ctypes.c_void_p.from_address(managed + 56).value
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(deleter)(managed)  # without the GIL
        seen.append(torch.get_num_threads())
    assert seen == [COUNT] * 40, seen


def constructors():
    """The library aborts if the constructors of those that it needs run out of order."""
    torch = import_torch()
    for _ in range(9):
        torch.ones(300, 300).sum()
    ctypes.CDLL(sys.argv[2])


def forks():
    """Products that are too small for the pool must not start it again around a fork."""
    APIS.append("blas")
    threadpoolctl.threadpool_limits(COUNT)
    small, large, end = numpy.ones((20000, 4, 4)), numpy.ones((200, 200)), time.monotonic() + 2

    def multiply():
        while time.monotonic() < end:
            small @ small[..., :1]

    threading.Thread(target=multiply).start()
    while time.monotonic() < end:
        if not os.fork():
            signal.alarm(30)
            small[0] @ small[1]
            is_alone = len(os.listdir("/proc/self/task")) <= 2  # libplace has a thread
            large @ large
            os._exit(not is_alone)
        assert not os.wait()[1]


def extension():
    torch = import_torch()
    for _ in range(9):
        torch.ones(300, 300).sum()
    torch.ops.load_library(sys.argv[2])
    custom = torch.ops.custom
    for _ in range(9):
        assert [custom.pytorch_count(), custom.openmp_count(), custom.team_size()] == [COUNT] * 3
        custom.set_count(3)
        assert torch.get_num_threads() == 3
        torch.set_num_threads(COUNT)


def linear_algebra():
    """One thread reads and sets the counts while others compute."""
    APIS.append("blas")
    threadpoolctl.threadpool_limits(COUNT)
    square = numpy.random.default_rng(1).standard_normal((160, 160)) + 30 * numpy.eye(160)

    def solve(_):
        assert numpy.allclose(square @ numpy.linalg.solve(square, square @ square), square @ square)

    with ThreadPoolExecutor(3) as pool:
        work = [pool.submit(solve, turn) for turn in range(9)]
        while not all(it.done() for it in work):
            check_counts()
        for it in work:
            it.result()
    with threadpoolctl.threadpool_limits(3):
        solve(0)
        assert {it["num_threads"] for it in threadpoolctl.threadpool_info()} == {3}
    if not os.fork():
        check_counts()
        os._exit(0)
    assert not os.wait()[1]


def faiss():
    import faiss

    faiss.omp_set_num_threads(COUNT)
    vectors = numpy.random.default_rng(1).standard_normal((20000, 32), dtype=numpy.float32)
    index = faiss.IndexFlatL2(32)
    index.add(vectors)
    for queries in (1, 3, 16, 200) * 4:
        found = index.search(vectors[-queries:], 1)[1]
        assert found.ravel().tolist() == list(range(20000 - queries, 20000))
        assert faiss.omp_get_max_threads() == COUNT


def models():
    """Predictions are the same at any width, and fitting has the program's count."""
    os.environ["OMP_NUM_THREADS"] = str(COUNT)  # or scikit-learn uses no more than the cores
    from sklearn import cluster, ensemble, neighbors
    from xgboost import XGBRegressor

    APIS.append("openmp")
    threadpoolctl.threadpool_limits(COUNT)
    rows = numpy.random.default_rng(1).standard_normal((3000, 8))
    for model in (
        XGBRegressor(n_estimators=9),
        ensemble.HistGradientBoostingRegressor(max_iter=9),
        neighbors.KNeighborsRegressor(algorithm="brute"),
    ):
        model.fit(rows, rows.sum(1))
        first = model.predict(rows)
        for _ in range(9):
            assert numpy.allclose(model.predict(rows), first)
            assert cluster.KMeans(2, max_iter=1).fit(rows[:99])._n_threads == COUNT


APIS = []
globals()[sys.argv[1]]()
if APIS:
    check_counts()
print("ok")
