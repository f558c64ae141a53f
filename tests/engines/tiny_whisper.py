"""A CTranslate2 model with whisper-tiny's encoder shape and random weights."""

from pathlib import Path

import numpy
from ctranslate2.specs import WhisperSpec

WIDTH, HEADS, LAYERS, MELS, POSITIONS = 384, 6, 4, 80, 1500
WORDS = ["<|endoftext|>", "<|startoftranscript|>", "<|nospeech|>", "<|notimestamps|>"]
generator = numpy.random.default_rng(1)


def weights(*shape: int) -> numpy.ndarray:
    return generator.standard_normal(shape, numpy.float32) / 20


def fill(block: object, parts: str, *shapes: tuple[int, ...]) -> None:
    """A block's layer norm, and the linear layers that `parts` names."""
    block.layer_norm.gamma, block.layer_norm.beta = weights(WIDTH) + 1, weights(WIDTH)
    linears = [getattr(block, name) for name in parts.split()] if parts else block.linear
    for linear, shape in zip(linears, shapes, strict=True):
        linear.weight, linear.bias = weights(*shape), weights(shape[0])


def write(folder: Path) -> None:
    spec, square = WhisperSpec(LAYERS, HEADS, 1, HEADS), (WIDTH, WIDTH)
    fill(spec.encoder, "conv1 conv2", (WIDTH, MELS, 3), (WIDTH, WIDTH, 3))
    fill(spec.decoder, "projection", (len(WORDS), WIDTH))
    for half in (spec.encoder, spec.decoder):
        half.position_encodings.encodings = weights(POSITIONS, WIDTH)
        for layer in half.layer:
            fill(layer.self_attention, "", (3 * WIDTH, WIDTH), square)
            fill(layer.ffn, "linear_0 linear_1", (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH))
    fill(spec.decoder.layer[0].attention, "", square, (2 * WIDTH, WIDTH), square)
    spec.decoder.embeddings.weight = weights(len(WORDS), WIDTH)
    spec.register_vocabulary(WORDS)
    spec.validate()
    spec.save(str(folder))
