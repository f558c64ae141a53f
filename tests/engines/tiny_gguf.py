"""Writes a small llama model with seeded random weights, so that nothing need be downloaded."""

import random
import struct

WIDTH, HIDDEN, LAYERS, HEADS = 512, 1536, 8, 8
F32, Q8_0, ALIGNMENT = 0, 8, 32
U32, I32, FLOAT, STRING, ARRAY = 4, 5, 6, 8, 9
UNKNOWN, CONTROL, BYTE = 2, 3, 6

TOKENS = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256)]


def pack(kind, value):
    if isinstance(value, list):
        return struct.pack("<IQ", kind, len(value)) + b"".join(pack(kind, item) for item in value)
    if kind == STRING:
        return struct.pack("<Q", len(value)) + value.encode()
    return struct.pack({U32: "<I", I32: "<i", FLOAT: "<f"}[kind], value)


def metadata():
    return [
        ("general.architecture", STRING, "llama"),
        ("llama.context_length", U32, 2048),
        ("llama.embedding_length", U32, WIDTH),
        ("llama.feed_forward_length", U32, HIDDEN),
        ("llama.block_count", U32, LAYERS),
        ("llama.attention.head_count", U32, HEADS),
        ("llama.attention.layer_norm_rms_epsilon", FLOAT, 1e-5),
        ("tokenizer.ggml.model", STRING, "llama"),
        ("tokenizer.ggml.tokens", STRING, TOKENS),
        ("tokenizer.ggml.token_type", I32, [UNKNOWN, CONTROL, CONTROL] + [BYTE] * 256),
    ]


def shapes():
    yield from (("token_embd", WIDTH, len(TOKENS)), ("output", WIDTH, len(TOKENS)))
    yield "output_norm", WIDTH
    for layer in range(LAYERS):
        yield from ((f"blk.{layer}.{name}_norm", WIDTH) for name in ("attn", "ffn"))
        yield from (
            (f"blk.{layer}.attn_{name}", WIDTH, WIDTH) for name in ("q", "k", "v", "output")
        )
        yield from ((f"blk.{layer}.ffn_{name}", WIDTH, HIDDEN) for name in ("gate", "up"))
        yield f"blk.{layer}.ffn_down", HIDDEN, WIDTH


def letters_only(generator):
    """An output layer whose other rows are zero, so that greedy decoding gives valid text."""
    letters = range(3 + ord("a"), 3 + ord("z") + 1)
    rows = (weights((WIDTH, 1), generator) for _ in TOKENS)
    return b"".join(row if i in letters else bytes(len(row)) for i, row in enumerate(rows))


def weights(shape, generator):
    if len(shape) == 1:
        return struct.pack("<f", 1) * shape[0]
    scale = struct.pack("<e", 0.0006)
    return b"".join(scale + generator.randbytes(32) for _ in range(shape[0] * shape[1] // 32))


def padded(data):
    return data + bytes(-len(data) % ALIGNMENT)


def write(path):
    generator, body = random.Random(1), bytearray()
    head = b"GGUF" + struct.pack("<IQQ", 3, len(list(shapes())), len(metadata()))
    for key, kind, value in metadata():
        head += pack(STRING, key) + pack(U32, ARRAY if isinstance(value, list) else kind)
        head += pack(kind, value)
    for name, *shape in shapes():
        head += pack(STRING, f"{name}.weight")
        kind = F32 if len(shape) == 1 else Q8_0
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, len(body))
        body += padded(letters_only(generator) if name == "output" else weights(shape, generator))
    path.write_bytes(padded(head) + body)
