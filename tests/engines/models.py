"""Models for the engines. A real one is converted once, and kept beside its download."""

import json
import os
import struct
from pathlib import Path

import tiny_gguf
from support import BUILD

REAL = "MODEL_DIR" in os.environ


def folder(variable="MODEL_DIR"):
    path = Path(os.environ.get(variable, BUILD / "models"))
    path.mkdir(exist_ok=True)
    return path


def generated_gguf():
    path = folder() / "tiny.gguf"
    if not path.exists():
        tiny_gguf.write(path)
    return path


def minilm():
    return folder("ONNX_MODEL_DIR") / "model.onnx"


def read_safetensors(path):
    """Yields each tensor's name, shape and bytes."""
    with path.open("rb") as file:
        size = struct.unpack("<Q", file.read(8))[0]
        header = json.loads(file.read(size))
        header.pop("__metadata__", None)
        for name, tensor in header.items():
            start, end = tensor["data_offsets"]
            file.seek(8 + size + start)
            yield name, tensor["shape"], file.read(end - start)


WHISPER_NAMES = {
    "model.": "",
    "layers.": "blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def whisper_tensor(name, shape, data):
    for theirs, ours in WHISPER_NAMES.items():
        name = name.replace(theirs, ours)
    half = len(shape) > 1 and "positional" not in name
    if half:
        values = memoryview(data).cast("f")
        data = struct.pack(f"<{len(values)}e", *values)
    if "conv" in name and name.endswith("bias"):
        shape = [*shape, 1]
    sizes = struct.pack(f"<{3 + len(shape)}i", len(shape), len(name), half, *reversed(shape))
    return sizes + name.encode() + data


def whisper():
    """The weights, empty mel filters, and the one token that whisper.cpp looks up by its text."""
    path = folder("WHISPER_MODEL_DIR") / "ggml.bin"
    if not path.exists():
        config = json.loads(path.with_name("config.json").read_text())
        keys = """vocab_size max_source_positions d_model encoder_attention_heads encoder_layers
            max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"""
        head = struct.pack("<12i", 0x67676D6C, *(config[key] for key in keys.split()), 1)
        bins = config["num_mel_bins"]
        head += struct.pack("<2i", bins, 201) + bytes(4 * bins * 201)
        head += struct.pack("<2i", 1, 1) + b" "
        tensors = read_safetensors(path.with_name("model.safetensors"))
        path.write_bytes(head + b"".join(whisper_tensor(*tensor) for tensor in tensors))
    return path
