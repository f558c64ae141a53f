"""Services as people deploy them: FastAPI under gunicorn, with wrk as their clients."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import servers
from engines import HERE, program
from support import free_port, read_until, started

CLIENTS = 4
OFFLINE = {"HF_HUB_OFFLINE": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "HF_HUB_DISABLE_PROGRESS_BARS": 1}


def app(name: str, threads: int) -> object:
    """Runs in each worker. A worker serves one request at a time."""
    from fastapi import FastAPI
    from workloads import WORKLOADS

    api, (step, _) = FastAPI(), WORKLOADS[name](threads)

    @api.get("/")
    async def embed() -> list[float]:
        return step()[0].mean(0).tolist()

    step()
    print("ready\n", end="", flush=True)  # one write, since the workers share the pipe
    return api


class Service(servers.Server):
    def __init__(self, pid: int, port: int) -> None:
        self.pid, self.port = pid, port

    def engine_pids(self) -> list[int]:
        return self.children()

    def requests(self, until: float, pause: float, load: float) -> list[tuple[float, ...]]:
        return self.concurrent_requests(CLIENTS if load == 1 else 1, until, pause, load)

    def concurrent_requests(
        self, clients: int, until: float, pause: float, load: float
    ) -> list[tuple[float, ...]]:
        command = ["wrk", "-t", clients, "-c", clients, "-d", "2m", "--timeout", "2m"]
        command += ["-s", Path(__file__).with_suffix(".lua"), f"http://127.0.0.1:{self.port}/"]
        with started([*command, "--", until, pause, load]) as wrk:
            lines = "".join(read_until(wrk, "done") for _ in range(clients)).splitlines()
        answers = [line.split()[1:] for line in lines if line.startswith("answer")]
        if failures := {status for status, *_ in answers} - {"200"}:
            raise AssertionError(f"the service answered with status {', '.join(failures)}")
        return [tuple(map(float, span)) for _, *span in answers]


@contextlib.contextmanager
def gunicorn(
    engine: str, words: list[str], workers: int, before: tuple, env: dict
) -> Iterator[Service]:
    port = free_port()
    command = [program(engine, "python"), "-m", "gunicorn", "-w", workers]
    command += ["-k", "uvicorn_worker.UvicornWorker"]
    command += ["-b", f"127.0.0.1:{port}", "--no-control-socket"]
    command += ["--timeout", 0]  # or a worker that is stopped between its turns would be replaced
    command += ["--pythonpath", f"{HERE},{Path(__file__).parent}"]
    with started([*before, *command, "--log-level", "error", *words], env) as master:
        for _ in range(workers):
            read_until(master, "ready")
        yield Service(master.pid, port)


def embedding(
    name: str, workers: int, threads: int | None, before: tuple, env: dict
) -> contextlib.AbstractContextManager[Service]:
    return gunicorn("torch", [f"service:app({name!r}, {threads or 0})"], workers, before, env)


def retrieval(
    workers: int, threads: int | None, before: tuple, env: dict
) -> contextlib.AbstractContextManager[Service]:
    """Whoever tunes this to one thread sets OMP_NUM_THREADS, which reaches faiss too."""
    own = OFFLINE | ({"OMP_NUM_THREADS": 1} if threads == 1 else {})
    words = ["--preload", f"retrieval:app({threads or 0})"]
    return gunicorn("retrieval", words, workers, before, own | env)
