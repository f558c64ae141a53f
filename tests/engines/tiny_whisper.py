"""whisper-tiny as a CTranslate2 model: its encoder, and just enough of its decoder to load."""

from pathlib import Path

import models
import numpy
from ctranslate2.specs import WhisperSpec

HEADS, LAYERS = 6, 4
WORDS = ["<|endoftext|>", "<|startoftranscript|>", "<|nospeech|>", "<|notimestamps|>"]
TENSORS = {
    name.removeprefix("model."): numpy.frombuffer(data, numpy.float32).reshape(shape)
    for name, shape, data in models.read_safetensors(
        models.folder("WHISPER_MODEL_DIR") / "model.safetensors"
    )
}


def fill(block: object, norm: str, linears: list, *sources: list[str]) -> None:
    """A block's layer norm, and each of its linear layers from those that it fuses."""
    block.layer_norm.gamma = TENSORS[f"{norm}layer_norm.weight"]
    block.layer_norm.beta = TENSORS[f"{norm}layer_norm.bias"]
    for linear, names in zip(linears, sources, strict=True):
        weights = [TENSORS[f"{name}.weight"] for name in names]
        zeros = numpy.zeros(len(weights[0]), numpy.float32)  # keys have no bias
        linear.weight = numpy.concatenate(weights)
        linear.bias = numpy.concatenate([TENSORS.get(f"{name}.bias", zeros) for name in names])


def fill_attention(block: object, name: str, *fused: str) -> None:
    sources = ([f"{name}.{part}_proj" for part in parts.split()] for parts in fused)
    fill(block, f"{name}_", block.linear, *sources)


def write(folder: Path) -> None:
    spec = WhisperSpec(LAYERS, HEADS, 1, HEADS)
    encoder, decoder = spec.encoder, spec.decoder
    fill(encoder, "encoder.", [encoder.conv1, encoder.conv2], ["encoder.conv1"], ["encoder.conv2"])
    fill(decoder, "decoder.", [])
    for name, half in ("encoder", encoder), ("decoder", decoder):
        half.position_encodings.encodings = TENSORS[f"{name}.embed_positions.weight"]
        for number, layer in enumerate(half.layer):
            at, ffn = f"{name}.layers.{number}.", layer.ffn
            fill_attention(layer.self_attention, f"{at}self_attn", "q k v", "out")
            fill(ffn, f"{at}final_", [ffn.linear_0, ffn.linear_1], [f"{at}fc1"], [f"{at}fc2"])
    fill_attention(decoder.layer[0].attention, "decoder.layers.0.encoder_attn", "q", "k v", "out")
    words = TENSORS["decoder.embed_tokens.weight"][: len(WORDS)]
    decoder.embeddings.weight = decoder.projection.weight = words
    spec.register_vocabulary(WORDS)
    spec.validate()
    spec.save(str(folder))
