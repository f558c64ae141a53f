"""Real engines as servers on loopback, with the real model if MODEL_DIR is set, and else
with a generated one.

Each function takes a thread count (None for the engine's default), words to put before the command,
and an environment. It yields an object that makes requests of the engine.
"""

import contextlib
import http.client
import io
import itertools
import json
import subprocess
import tempfile
import wave
from pathlib import Path

import models
from engines import HERE, program
from support import eventually, free_port, read_until, run, started

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
WORDS = " the quick brown fox jumps over a dog" * 4 + " and"


def ask(port, path, body=None, headers=None):
    """The body is JSON unless there are headers."""
    body = body if headers else body and json.dumps(body)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as server:
        server.request("POST" if body else "GET", path, body, headers or {})
        return json.load(server.getresponse())


def await_answer(port, path, key):
    def answers():
        with contextlib.suppress(OSError):
            return key in ask(port, path)

    eventually(answers, 120)


def flag(name, value):
    return () if value is None else (name, value)


class Server:
    def engine_pid(self):
        return self.pid

    def engine_pids(self):
        return [self.engine_pid()]

    def children(self):
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


class LlamaServer(Server):
    def __init__(self, pid, port):
        self.pid, self.port = pid, port

    def complete(self, prompt, tokens):
        request = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "ignore_eos": True}
        return ask(self.port, "/completion", request | {"cache_prompt": False})

    def text(self, tokens):
        return self.complete("Once upon a time", tokens)["content"]

    def prompt(self):
        self.complete(WORDS, 1)


@contextlib.contextmanager
def llama(threads=None, before=(), env=None):
    port = free_port()
    command = [program("llama", "llama-server"), "-m", gguf(), *flag("-t", threads), "-c", 1024]
    command += ["--host", "127.0.0.1", "--port", port, "--cache-ram", 0]
    with started([*before, *command], env, **QUIET) as server:
        await_answer(port, "/health", "status")
        yield LlamaServer(server.pid, port)


def llama_gomp(threads=None, before=(), env=None):
    """conda-forge's libgomp.so.1 is LLVM's runtime under GNU's name. This loads GNU's first."""
    gnu = run(["cc", "-print-file-name=libgomp.so.1"]).stdout.strip()
    return llama(threads, before, {"LD_PRELOAD": gnu, "MKL_THREADING_LAYER": "GNU"} | (env or {}))


def llama_vulkan(threads=None, before=(), env=None):
    """With every layer on the first Vulkan device, which may be Mesa's software driver."""
    own = {"GGML_VK_VISIBLE_DEVICES": 0, "LLAMA_ARG_N_GPU_LAYERS": 99}
    return llama(threads, before, own | (env or {}))


class Ollama(Server):
    def __init__(self, pid, port, threads):
        self.pid, self.port, self.turns = pid, port, itertools.cycle("ABCDEFG")
        self.options = {"temperature": 0, "num_ctx": 1024}
        self.options |= {"num_thread": threads} if threads else {}

    def generate(self, prompt, tokens):
        request = {"model": "smol", "prompt": prompt, "raw": True, "stream": False}
        options = self.options | {"num_predict": tokens, "repeat_penalty": 1}
        return ask(self.port, "/api/generate", request | {"options": options, "keep_alive": "1h"})

    def text(self, tokens):
        return self.generate("Once upon a time", tokens)["response"]

    def prompt(self):
        self.generate(next(self.turns) + WORDS, 1)  # a new first token defeats its cache

    def engine_pid(self):
        return self.children()[-1]


@contextlib.contextmanager
def ollama(threads=None, before=(), env=None):
    port, binary, store = free_port(), program("ollama", "ollama"), models.folder() / ".ollama"
    with tempfile.TemporaryDirectory() as home:
        own = {"HOME": home, "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_MODELS": store}
        own |= {"OLLAMA_NO_CLOUD": 1, "OLLAMA_NOPRUNE": 1}
        with started([*before, binary, "serve"], own | (env or {}), **QUIET) as server:
            await_answer(port, "/api/version", "version")
            if not ask(port, "/api/tags")["models"]:
                recipe = Path(home, "Modelfile")
                recipe.write_text(f"FROM {models.folder() if models.REAL else gguf()}\n")
                run(
                    [binary, "create", "smol", *("-q", "q8_0") * models.REAL, "-f", recipe],
                    own,
                    timeout=600,
                )
            loaded = Ollama(server.pid, port, threads)
            loaded.generate("", 0)
            yield loaded


def gguf():
    """ollama converts and quantizes the model, and llama.cpp reads the file that it stored."""
    if not models.REAL:
        return models.generated_gguf()
    store = models.folder() / ".ollama"
    if not any(store.glob("manifests/*/*/smol/latest")):
        with ollama():
            pass
    manifest = json.loads(next(store.glob("manifests/*/*/smol/latest")).read_text())
    return store / "blobs" / manifest["layers"][0]["digest"].replace(":", "-")


class Workload(Server):
    """One of workloads.py."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def request(self, *words):
        print(json.dumps(words), file=self.process.stdin, flush=True)
        return json.loads(read_until(self.process, "ready"))

    def observe(self):
        return self.request("observe")

    def environments(self):
        return self.request("environments")

    def finish(self):
        """Returns its exit status."""
        self.process.stdin.close()
        return self.process.wait(120)

    def requests(self, until, pause=0, load=1):
        return self.request("requests", until, pause, load)

    def concurrent_requests(self, callers, until, pause=0, load=1):
        return self.request("concurrent_requests", callers, until, pause, load)

    def scheduled_requests(self, arrivals, deadline):
        return self.request("scheduled_requests", arrivals, deadline)


@contextlib.contextmanager
def workload(engine, name, threads=None, before=(), env=None):
    command = [*before, program(engine, "python"), HERE / "workloads.py", name, threads or 0]
    # A file, since a pipe that nobody reads would fill up.
    with (
        tempfile.NamedTemporaryFile() as log,
        started(command, env, stderr=log) as process,
        open(log.name, errors="replace") as process.stderr,
    ):
        read_until(process, "ready")
        yield Workload(process)


class WhisperServer(Server):
    def __init__(self, pid, port):
        self.pid, self.port = pid, port

    def prompt(self):
        """Transcribes two seconds of silence."""
        sound = io.BytesIO()
        with wave.open(sound, "wb") as writer:
            writer.setparams((1, 2, 16000, 0, "NONE", ""))
            writer.writeframes(bytes(2 * 16000 * 2))
        head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
        form = head + sound.getvalue() + b"\r\n--edge--\r\n"
        kind = {"Content-Type": "multipart/form-data; boundary=edge"}
        return ask(self.port, "/inference", form, kind)["text"]


@contextlib.contextmanager
def whisper(threads=None, before=(), env=None):
    port = free_port()
    command = [program("whisper", "whisper-server"), "-m", models.whisper(), *flag("-t", threads)]
    command += ["--host", "127.0.0.1", "--port", port, "-bo", 1, "-nf", "-nt", "-mc", 0]
    command += ["-ac", 32]  # conda-forge's build has no AVX, and a whole window takes it 30 s
    with started([*before, *command], env, **QUIET) as server:
        await_answer(port, "/health", "status")
        yield WhisperServer(server.pid, port)
