"""`onnx_session.py python|c|c-async MODEL THREADS ENTRIES` runs a session, and prints what
the kernel says of its workers. The places in struct OrtApi are those of onnxruntime_c_api.h."""

import ctypes
import importlib.util
import json
import os
import sys
import threading
import time
from pathlib import Path

import numpy

api, model, threads, entries = sys.argv[1], sys.argv[2], int(sys.argv[3]), json.loads(sys.argv[4])
NAMES = ("input_ids", "attention_mask", "token_type_ids")
ones = numpy.ones((1, 16), numpy.int64)


def tasks():
    names = {
        int(task.name): (task / "comm").read_text() for task in Path("/proc/self/task").iterdir()
    }
    return {tid for tid, name in names.items() if name != "libplace\n"}


def cpu_time(tid):
    """By the thread's CPU clock, which is exact while it runs."""
    return time.clock_gettime(~tid << 3 | 6)


def through_python():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    for entry in entries.items():
        options.add_session_config_entry(*entry)
    before = tasks()
    session = onnxruntime.InferenceSession(model, options)
    counts = [it.intra_op_num_threads for it in (options, session.get_session_options())]
    return before, lambda: session.run(None, dict.fromkeys(NAMES, ones)), counts


def through_c():
    package = Path(importlib.util.find_spec("onnxruntime").origin).parent
    library = ctypes.CDLL(next(package.glob("capi/libonnxruntime.so.*")))
    library.OrtGetApiBase.restype = ctypes.POINTER(
        ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.c_uint32)
    )
    table = library.OrtGetApiBase()[0](17)

    def call(place, *arguments):
        assert not ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))(
            table[place]
        )(*arguments)

    def make(place, *arguments):
        made = ctypes.c_void_p()
        call(place, *arguments, ctypes.byref(made))
        return made

    env, options = make(3, 3, b"test"), make(10)
    if threads:
        call(24, options, threads)
    for key, value in entries.items():
        call(130, options, key.encode(), value.encode())
    before = tasks()
    session = make(7, env, model.encode(), options)
    shape, int64 = (ctypes.c_int64 * 2)(*ones.shape), 7
    tensor = make(49, make(69, 0, 0), ones.ctypes.data, ones.nbytes, shape, 2, int64)
    inputs = (ctypes.c_char_p * 3)(*map(str.encode, NAMES)), (ctypes.c_void_p * 3)(*[tensor] * 3)
    output = (ctypes.c_char_p * 1)(b"last_hidden_state")
    if api == "c-async":
        done, result = threading.Event(), ctypes.c_void_p()
        callback = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(lambda *_: done.set())
        call(260, session, None, *inputs, 3, output, 1, ctypes.byref(result), callback, None)
        assert done.wait(60) and result
    return before, lambda: make(9, session, None, *inputs, 3, output, 1), []


before, run, read_back = {"python": through_python, "c": through_c, "c-async": through_c}[api]()
workers, spun = tasks() - before, []
for _ in range(9):
    run()
    began = sum(map(cpu_time, workers))
    time.sleep(0.05)
    spun.append(sum(map(cpu_time, workers)) - began)
masks = [sorted(os.sched_getaffinity(tid)) for tid in workers]
print(json.dumps({"masks": masks, "read_back": read_back, "spun": sorted(spun)[4]}))
