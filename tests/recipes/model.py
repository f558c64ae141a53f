"""Runs a model on ONNX Runtime's defaults, and prints its team's size as the kernel counts it."""

from pathlib import Path

import numpy
import onnxruntime
import onnxruntime.datasets


def threads():
    names = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
    return len(names) - names.count("libplace\n")


before = threads()
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
result = session.run(None, {"x": numpy.zeros((3, 4, 5), numpy.float32)})[0]
assert (result == 0.5).all()
print(threads() - before + 1)
