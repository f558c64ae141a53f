"""stencil.c as a server. gcc builds it on GNU OpenMP, and clang on LLVM's."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import servers
from support import read_until, run, started


@contextlib.contextmanager
def serve(
    compiler: str, threads: int | None, before: tuple, env: dict
) -> Iterator[servers.Workload]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "stencil")
        run([compiler, "-O2", "-fopenmp", "-o", program, Path(__file__).with_suffix(".c")])
        with started([*before, program, threads or 0], env) as process:
            read_until(process, "ready")
            yield servers.Workload(process)
