"""An embedding service as people deploy it: FastAPI under gunicorn, with wrk as its clients."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import servers
from engines import HERE, program
from support import read_until, started

CLIENTS = 4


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
        clients = CLIENTS if load == 1 else 1
        command = ["wrk", "-t", clients, "-c", clients, "-d", "2m", "--timeout", "2m"]
        command += ["-s", Path(__file__).with_suffix(".lua"), f"http://127.0.0.1:{self.port}/"]
        with started([*command, "--", until, pause, load]) as wrk:
            lines = "".join(read_until(wrk, "done") for _ in range(clients)).splitlines()
        answers = [line.split()[1:] for line in lines if line.startswith("answer")]
        if failures := {status for status, *_ in answers} - {"200"}:
            raise AssertionError(f"the service answered with status {', '.join(failures)}")
        return [tuple(map(float, span)) for _, *span in answers]


@contextlib.contextmanager
def serve(
    name: str, workers: int, threads: int | None, before: tuple, env: dict
) -> Iterator[Service]:
    port = servers.free_port()
    command = [program("torch", "gunicorn"), "-k", "uvicorn_worker.UvicornWorker", "-w", workers]
    command += ["-b", f"127.0.0.1:{port}", "--no-control-socket"]
    command += ["--timeout", 0]  # or a worker that is stopped between its turns would be replaced
    command += ["--pythonpath", f"{HERE},{Path(__file__).parent}"]
    command += [f"service:app({name!r}, {threads or 0})"]
    with started([*before, *command, "--log-level", "error"], env) as master:
        for _ in range(workers):
            read_until(master, "ready")
        yield Service(master.pid, port)
