"""Usage: decoders.py NAME [--forever]. A small decoder on one framework, with its own model.

It computes on the GPU if the framework finds one, and else on the CPU. It prints which, and then a
checksum of its tokens. With --forever, it first decodes until its standard input ends. The exit
status is 77 if the framework is not installed. With no NAME, it lists them.
"""

import os
import select
import sys
import zlib

WIDTH = 64


def weights():
    """Small whole numbers, whose sums are exact in any order and at TF32's precision."""
    import numpy

    return numpy.random.default_rng(1).integers(-2, 3, (WIDTH, WIDTH)).astype(numpy.float32)


def torch_device():
    import torch

    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    return torch, "cuda" if torch.cuda.is_available() else "cpu"


def pytorch(with_graph=False):
    torch, device = torch_device()
    matrix = torch.from_numpy(weights()).to(device)
    row = matrix[:1].clone()

    def layers():
        return ((row @ matrix) % 7 @ matrix).argmax()

    layers()
    if not with_graph or device == "cpu":
        return device, lambda token: (row.copy_(matrix[token]), int(layers()))[1]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = layers()
    return device, lambda token: (row.copy_(matrix[token]), graph.replay(), int(result))[2]


def triton():
    """Only Triton's kernel is launched: the rest are copies."""
    torch, device = torch_device()
    os.environ["TRITON_INTERPRET"] = str(int(device == "cpu"))
    global tl
    import triton as compiler
    import triton.language as tl

    @compiler.jit
    def best(matrix, out, token, WIDTH: tl.constexpr):
        row = tl.load(matrix + token * WIDTH + tl.arange(0, WIDTH))
        tl.store(out, tl.sum(row * row, 0))

    matrix, out = torch.from_numpy(weights()).to(device), torch.zeros(1).to(device)
    return device, lambda token: (best[(1,)](matrix, out, token, WIDTH), int(out.cpu()))[1]


def transformers():
    torch, device = torch_device()
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=WIDTH, num_hidden_layers=2, **sizes))
    model.to(device).eval()
    return device, lambda token: int(model(torch.tensor([[token]], device=device)).logits.argmax())


def cupy():
    import cupy as arrays
    import numpy

    try:
        device = "cuda" if arrays.cuda.runtime.getDeviceCount() else "cpu"
    except arrays.cuda.runtime.CUDARuntimeError:
        device = "cpu"
    matrix = (arrays if device == "cuda" else numpy).asarray(weights())
    return device, lambda token: int(((matrix[token] * matrix).sum(1) % 7).argmax())


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax as framework

    matrix = framework.device_put(weights())
    step = framework.jit(lambda token: ((matrix[token] @ matrix) % 7).argmax())
    return "cuda" if framework.default_backend() == "gpu" else "cpu", lambda token: int(step(token))


def onnxruntime():
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as runtime

    def field(number, *parts):
        """One short field of a protocol buffer, which holds a number or bytes."""
        data = bytes(parts) if isinstance(parts[0], int) else b"".join(parts)
        return (
            bytes([number << 3] if isinstance(parts[0], int) else [number << 3 | 2, len(data)])
            + data
        )

    def value(number, name):
        return field(number, field(1, name), field(2, field(1, field(1, 1))))

    node = field(1, field(1, b"a"), field(1, b"b"), field(2, b"c"), field(4, b"MatMul"))
    graph = node + field(2, b"g") + value(11, b"a") + value(11, b"b") + value(12, b"c")
    model = field(1, 8) + field(8, field(2, 13)) + field(7, graph)
    wanted = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [name for name in wanted if name in runtime.get_available_providers()]
    session, matrix = runtime.InferenceSession(model, providers=providers), weights()
    device = "cuda" if wanted[0] in session.get_providers() else "cpu"
    return device, lambda token: int(
        session.run(None, {"a": matrix[[token]], "b": matrix})[0].argmax()
    )


DECODERS = {"pytorch": pytorch, "pytorch-graph": lambda: pytorch(with_graph=True)}
DECODERS |= {it.__name__: it for it in (triton, transformers, cupy, jax, onnxruntime)}


def decode(step, count):
    tokens = [0]
    while len(tokens) < count:
        tokens.append((step(tokens[-1]) + len(tokens)) % WIDTH)
    return zlib.crc32(bytes(tokens))


def main(name, forever=False):
    try:
        device, step = DECODERS[name]()
    except ModuleNotFoundError as error:
        print(f"{error.name} is not installed")
        sys.exit(77)
    decode(step, 20)
    print(f"device {device}\nready", flush=True)
    while forever and not select.select([sys.stdin], [], [], 0)[0]:
        decode(step, 10)
    print(f"checksum {decode(step, 100):x}")


main(*sys.argv[1:]) if sys.argv[1:] else print(*DECODERS, sep="\n")
