"""A stack of dense layers under ONNX Runtime, with its own thread pool."""

import numpy
import onnx
import onnxruntime
import workload

WIDTH, LAYERS = 1024, 8
generator = numpy.random.default_rng(1)


def random(rows):
    return generator.standard_normal((rows, WIDTH), numpy.float32) / 32


def value(name):
    return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, WIDTH])


nodes, weights = [], []
for i in range(LAYERS):
    weights.append(onnx.numpy_helper.from_array(random(WIDTH), f"w{i}"))
    nodes.append(onnx.helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"y{i}"]))
    nodes.append(onnx.helper.make_node("Tanh", [f"y{i}"], [f"x{i + 1}"]))
graph = onnx.helper.make_graph(nodes, "dense", [value("x0")], [value(f"x{LAYERS}")], weights)
model = onnx.helper.make_model(
    graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]
)
session = onnxruntime.InferenceSession(model.SerializeToString())
prompt, token = {"x0": random(128)}, {"x0": random(1)}
workload.main(lambda: session.run(None, prompt)[0], lambda: session.run(None, token)[0])
