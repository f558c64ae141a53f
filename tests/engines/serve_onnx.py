"""all-MiniLM-L6-v2 under ONNX Runtime: long texts for the prompt, and short queries in place of
decoding. The argument is a thread count, or 0."""

import sys

import models
import numpy
import onnxruntime
import workload

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[1])
session = onnxruntime.InferenceSession(models.folder("ONNX_MODEL_DIR") / "model.onnx", options)


def embed(texts, length):
    ones = numpy.ones((texts, length), numpy.int64)
    inputs = {"input_ids": ones * 2000, "attention_mask": ones, "token_type_ids": ones * 0}
    return session.run(None, inputs)[0]


def prompt():
    embed(4, 128)
    return 4 * 128


workload.serve(prompt, lambda count: [float(embed(1, 8).sum()) for _ in range(count)])
