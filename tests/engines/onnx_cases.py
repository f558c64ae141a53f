"""`onnx_cases.py NAME` prints something that has to be the same with libplace and without it."""

import dataclasses
import os
import queue
import shutil
import signal
import sys
import tempfile
import threading
import time

import models
import numpy
import onnxruntime
import onnxruntime.datasets

SQUARE = onnxruntime.datasets.get_example("mul_1.onnx")
ONES = {"X": numpy.ones((3, 2), numpy.float32)}


def field(number, *parts):
    """One field of a protocol buffer, which holds a number or bytes. Both are small."""
    if isinstance(parts[0], int):
        return bytes([number << 3, parts[0]])
    data = b"".join(parts)
    return bytes([number << 3 | 2, len(data)]) + data


def identity_on_strings(*more):
    def value(name):
        return field(1, name) + field(2, field(1, field(1, 8)))

    node = field(1, b"x") + field(2, b"y") + field(4, b"Identity")
    graph = field(1, node) + field(2, b"g") + field(11, value(b"x")) + field(12, value(b"y"))
    return field(1, 8) + field(8, field(2, 13)) + field(7, graph) + b"".join(more)


def session(model=SQUARE, threads=0, options=None):
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options)


def reused_buffer():
    model, answers = session(identity_on_strings()), queue.Queue()
    buffer = numpy.array([""], object)
    for number in range(200):
        buffer[0] = str(number)
        model.run_async(
            None, {"x": buffer}, lambda out, n, _: answers.put(out[0][0] == str(n)), number
        )
    return sum(answers.get(timeout=30) for _ in range(200))


def bad_input():
    try:
        session().run_async(None, {"X": object()}, lambda *_: None, None)
    except Exception as error:
        return type(error).__name__
    return "no error"


def callbacks_meet(model):
    """A callback waits for another run. That takes a second worker, and since the run may be queued
    for the one that waits, the second has to be spinning, so that it takes the run over."""
    results = queue.Queue()

    def outer(*_):
        inner = threading.Event()
        model.run_async(None, ONES, lambda *_: inner.set(), None)
        results.put(inner.wait(5))

    model.run_async(None, ONES, outer, None)
    met = results.get(timeout=30)
    time.sleep(0.1)  # a session that is destroyed while a callback is ending waits for ever
    return met


def waiting_callbacks():
    return all(callbacks_meet(session(threads=3)) for _ in range(6))


def deleted_model():
    with tempfile.TemporaryDirectory() as folder:
        model = session(shutil.copy(SQUARE, folder), 3)
    return callbacks_meet(model)


def count_from_the_model():
    os.environ["ORT_LOAD_CONFIG_FROM_MODEL"] = "1"
    config = b'{"session_options": {"intra_op_num_threads": 2}}'
    model = identity_on_strings(field(14, field(1, b"ort_config"), field(2, config)))
    return session(model).get_session_options().intra_op_num_threads


def unhashable_options():
    @dataclasses.dataclass
    class Options(onnxruntime.SessionOptions):
        def __post_init__(self):
            super().__init__()

    return bool(session(options=Options()))


def fork_after_a_request():
    """The child destroys the session. Returns how many children were done within two seconds."""
    ones, done = numpy.ones((1, 16), numpy.int64), 0
    model = session(models.minilm(), 2)
    for _ in range(4):
        model.run(None, dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), ones))
        time.sleep(0.002)
        if not os.fork():
            signal.alarm(2)
            del model
            os._exit(0)
        done += not os.wait()[1]
    return done


def is_patched():
    return type(onnxruntime.capi._pybind_state.InferenceSession.__init__).__name__


print(globals()[sys.argv[1]](), flush=True)
os._exit(0)
