"""Real engines as servers on loopback, with the real model if MODEL_DIR is set, and else
with a generated one.

Each function takes a thread count (None for the engine's default), words to put before the command,
and an environment. It yields an object whose prompt() and decode(tokens) return tokens and seconds,
by the engine's own clock.
"""

import contextlib
import http.client
import itertools
import json
import re
import socket
import subprocess
import tempfile
import wave
from pathlib import Path

import models
from engines import HERE, program
from support import eventually, read_until, run, started

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
COUNTING = "1, 2, 3, 4, 5, 6,"
WORDS = " the quick brown fox jumps over a dog" * 4 + " and"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def ask(port, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as server:
        server.request("POST" if body else "GET", path, body and json.dumps(body))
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


class LlamaServer(Server):
    def __init__(self, pid, port):
        self.pid, self.port = pid, port

    def complete(self, prompt, tokens):
        request = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "ignore_eos": True}
        return ask(self.port, "/completion", request | {"cache_prompt": False})

    def text(self, tokens):
        return self.complete("Once upon a time", tokens)["content"]

    def prompt(self):
        timings = self.complete(WORDS, 1)["timings"]
        return timings["prompt_n"], timings["prompt_ms"] / 1000

    def decode(self, tokens):
        timings = self.complete(COUNTING, tokens + 1)["timings"]
        return timings["predicted_n"] - 1, timings["predicted_ms"] / 1000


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
        answer = self.generate(next(self.turns) + WORDS, 1)  # a new first token defeats its cache
        return answer["prompt_eval_count"], answer["prompt_eval_duration"] / 1e9

    def decode(self, tokens):
        answer = self.generate(COUNTING, tokens + 1)
        return answer["eval_count"] - 1, answer["eval_duration"] / 1e9

    def engine_pid(self):
        tasks = Path(f"/proc/{self.pid}/task").iterdir()
        return int("".join((task / "children").read_text() for task in tasks).split()[-1])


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


class Script(Server):
    """A script that calls workload.serve."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid

    def request(self, line):
        print(line, file=self.process.stdin, flush=True)
        return read_until(self.process, "ready").strip()

    def text(self, tokens):
        return self.request(f"text {tokens}")

    def prompt(self):
        return tuple(map(float, self.request("prompt 0").split()))

    def decode(self, tokens):
        return tuple(map(float, self.request(f"decode {tokens}").split()))


@contextlib.contextmanager
def script(engine, name, threads, before, env):
    with started([*before, program(engine, "python"), HERE / name, threads or 0], env) as process:
        read_until(process, "ready")
        yield Script(process)


def pytorch(threads=None, before=(), env=None):
    return script("pytorch", "serve_pytorch.py", threads, before, env)


def onnx(threads=None, before=(), env=None):
    return script("onnx", "serve_onnx.py", threads, before, env)


class Workload(Script):
    """One of workloads.py."""

    def observe(self):
        return json.loads(self.request(json.dumps(["observe"])))

    def requests(self, until, pause=0):
        return json.loads(self.request(json.dumps(["requests", until, pause])))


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


class Whisper:
    """One run of whisper-cli for each prompt(), which is the encoder. decode() reads its log."""

    def __init__(self, command, env):
        self.command, self.env, self.log, self.pid = command, env, "", None

    def figures(self, stage):
        milliseconds, runs = re.search(rf"{stage} time = *(\S+) ms / *(\d+)", self.log).groups()
        return int(runs), float(milliseconds) / 1000

    def prompt(self):
        self.log = run(self.command, self.env, timeout=300).stderr
        return self.figures("encode")

    def decode(self, _):
        return self.figures("decode")


@contextlib.contextmanager
def whisper(threads=None, before=(), env=None):
    with tempfile.NamedTemporaryFile(suffix=".wav") as sound:
        with wave.open(sound.name, "wb") as writer:
            writer.setparams((1, 2, 16000, 0, "NONE", ""))
            writer.writeframes(bytes(2 * 16000 * 90))
        command = [program("whisper", "whisper-cli"), "-m", models.whisper(), "-f", sound.name]
        command += [*flag("-t", threads), "-bs", 1, "-bo", 1, "-nf", "-nt", "-mc", 0]
        command += ["-ac", 32]  # conda-forge's build has no AVX, and a whole window takes it 30 s
        yield Whisper([*before, *command], env)
