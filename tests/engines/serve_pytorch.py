"""SmolLM2-135M in plain PyTorch, with greedy decoding. The argument is a thread count, or 0."""

import sys

import models
import torch
import workload
from torch.nn import functional

if threads := int(sys.argv[1]):
    torch.set_num_threads(threads)
torch.set_grad_enabled(False)


def real_model():
    """As 32-bit floats, in one file that all the benchmark's processes map."""
    converted = models.folder() / ".pytorch"
    if not converted.exists():
        tensors = models.read_safetensors(models.folder() / "model.safetensors")
        floats = {
            name: torch.frombuffer(bytearray(data), dtype=torch.bfloat16).view(shape).float()
            for name, shape, data in tensors
        }
        torch.save(floats, converted.with_suffix(".part"))
        converted.with_suffix(".part").rename(converted)
    return torch.load(converted, mmap=True)


class RandomWeights(dict):
    def __missing__(self, name):
        rows = 8192 if "embed" in name else WIDTH
        self[name] = torch.ones(WIDTH) if "norm" in name else torch.randn(rows, WIDTH) / 16
        return self[name]


torch.manual_seed(1)
WIDTH, HEAD, THETA, EPSILON = 576, 64, 100000, 1e-5
weights, LAYERS = (real_model(), 30) if models.REAL else (RandomWeights(), 4)


def norm(x, name):
    return functional.rms_norm(x, x.shape[-1:], weights[f"{name}.weight"], EPSILON)


def linear(x, name):
    return functional.linear(x, weights[f"{name}.weight"])


def rotate(x, angles):
    first, second = x.chunk(2, -1)
    cos, sin = angles
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def attend(x, name, angles, cache):
    query, key, value = (
        linear(x, f"{name}.{part}_proj").view(1, len(x), -1, HEAD).transpose(1, 2) for part in "qkv"
    )
    query, key = rotate(query, angles), rotate(key, angles)
    if name in cache:
        key, value = (torch.cat(pair, 2) for pair in zip(cache[name], (key, value), strict=True))
    cache[name] = key, value
    mixed = functional.scaled_dot_product_attention(
        query, key, value, is_causal=len(x) > 1, enable_gqa=True
    )
    return linear(mixed.transpose(1, 2).reshape(x.shape), f"{name}.o_proj")


def next_token(tokens, position, cache):
    x = weights["model.embed_tokens.weight"][tokens]
    rates = THETA ** (-torch.arange(0, HEAD, 2) / HEAD)
    turns = torch.arange(position, position + len(tokens))[:, None] * rates
    angles = turns.cos(), turns.sin()
    for layer in (f"model.layers.{i}" for i in range(LAYERS)):
        x = x + attend(norm(x, f"{layer}.input_layernorm"), f"{layer}.self_attn", angles, cache)
        y = norm(x, f"{layer}.post_attention_layernorm")
        y = functional.silu(linear(y, f"{layer}.mlp.gate_proj")) * linear(y, f"{layer}.mlp.up_proj")
        x = x + linear(y, f"{layer}.mlp.down_proj")
    return int(linear(norm(x[-1], "model.norm"), "model.embed_tokens").argmax())


def prompt():
    next_token(list(range(1000, 1032)), 0, {})
    return 32


def decode(count):
    tokens, cache = [6403], {}
    for position in range(count):
        tokens.append(next_token(tokens[-1:], position, cache))
    return tokens


workload.serve(prompt, decode)
