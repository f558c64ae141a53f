"""More of workloads.py's programs: libraries that have a pool of their own, and often run beside a
model or in place of one. Where a library's default is one thread, its program asks for as many as
its users commonly do."""

import atexit
import ctypes
import os
import sys
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy
from workload import Program, in_every_thread

random = partial(numpy.random.default_rng(1).random, dtype=numpy.float32)
SENTENCE = "A small pod on a large node sees many more cores than it may use."


def set_variable(name: str, threads: int) -> None:
    if threads:
        os.environ[name] = str(threads)


def numba_blur(threads: int, layer: str) -> Program:
    """A blur and its sum. The counts include the lowest that the loop itself has read."""
    set_variable("NUMBA_NUM_THREADS", threads)
    if layer == "tbb":  # pip puts it where the loader does not look
        ctypes.CDLL(f"{sys.prefix}/lib/libtbb.so.12")
    import numba

    numba.config.THREADING_LAYER = layer
    prange, get_count = numba.prange, numba.get_num_threads

    @numba.njit(parallel=True)
    def blur(image, out, seen):
        total = 0.0
        for y in prange(1, len(image) - 1):
            seen[y] = get_count()
            for x in range(image.shape[1]):
                out[y, x] = (image[y - 1, x] + 2 * image[y, x] + image[y + 1, x]) ** 0.5
                total += out[y, x]
        return total

    image, seen = random((600, 600)), numpy.zeros(600, int)
    out = numpy.zeros_like(image)
    return (
        lambda: numpy.array([blur(image, out, seen)]),
        lambda: [get_count(), int(seen[1:-1].min()), numba.config.NUMBA_NUM_THREADS],
    )


def ncnn_network(threads: int) -> Program:
    """Eight convolutions, of which every second has a kernel of 3 by 3."""
    import ncnn

    kernels, lines, weights = [3, 1] * 4, ["7767517", "9 9", "Input input 0 1 blob0"], b""
    for i, kernel in enumerate(kernels):
        size = 48 * 48 * kernel**2
        lines += [f"Convolution layer{i} 1 1 blob{i} blob{i + 1} 0=48 1={kernel} 6={size}"]
        weights += bytes(4) + (random(size) * 96 / size).tobytes()  # 0 marks plain floats
    network = ncnn.Net()
    network.opt.num_threads = threads or network.opt.num_threads
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph").write_text("\n".join(lines) + "\n")
        Path(folder, "weights").write_bytes(weights)
        if network.load_param(f"{folder}/graph") or network.load_model(f"{folder}/weights"):
            raise ValueError("ncnn refused the network")
    pixels = random((48, 48, 48))

    def step() -> numpy.ndarray:
        with network.create_extractor() as extractor:
            extractor.input("blob0", ncnn.Mat(pixels).clone())
            return numpy.array(extractor.extract("blob8")[1])

    return step, lambda: [network.opt.num_threads]


def paddle_network(threads: int) -> Program:
    """Convolutions on oneDNN. PaddleOCR asks for ten threads unless it is told otherwise."""
    import paddle

    paddle.seed(1)
    layers = [paddle.nn.Conv2D(32, 32, size, padding="same") for size in [3, 1] * 4]
    shape = [1, 32, 64, 64]
    with tempfile.TemporaryDirectory() as folder:
        inputs = [paddle.static.InputSpec(shape)]
        paddle.jit.save(paddle.nn.Sequential(*layers), f"{folder}/model", inputs)
        config = paddle.inference.Config(f"{folder}/model.json", f"{folder}/model.pdiparams")
        config.enable_mkldnn()
        config.disable_glog_info()
        config.set_cpu_math_library_num_threads(threads or 10)
        predictor = paddle.inference.create_predictor(config)
    image = paddle.to_tensor(random(shape))
    return lambda: predictor.run([image])[0].numpy(), lambda: [
        config.cpu_math_library_num_threads()
    ]


def litert_network(threads: int) -> Program:
    """Six fully connected layers on XNNPACK, with a thread for each CPU."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter

    width, rows, depth, dense = 384, 128, 6, schema.BuiltinOperator.FULLY_CONNECTED
    model, graph = schema.ModelT(), schema.SubGraphT()
    model.version, model.subgraphs, model.operatorCodes = 3, [graph], [schema.OperatorCodeT()]
    model.operatorCodes[0].builtinCode = model.operatorCodes[0].deprecatedBuiltinCode = dense
    model.buffers = [schema.BufferT(), schema.BufferT()]
    model.buffers[1].data = (random(width * width) * 2 / width).view(numpy.uint8)
    graph.tensors = [schema.TensorT() for _ in range(depth + 2)]  # the last holds the weights
    for tensor in graph.tensors:
        tensor.shape = [rows, width]
    graph.tensors[-1].shape, graph.tensors[-1].buffer = [width, width], 1
    graph.inputs, graph.outputs = [0], [depth]
    graph.operators = [schema.OperatorT() for _ in range(depth)]
    for i, operator in enumerate(graph.operators):
        operator.inputs, operator.outputs = [i, depth + 1, -1], [i + 1]
        operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
        operator.builtinOptions = schema.FullyConnectedOptionsT()
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    interpreter = Interpreter(None, bytes(builder.Output()), num_threads=threads or os.cpu_count())
    interpreter.allocate_tensors()
    inputs = random((rows, width))

    def step() -> numpy.ndarray:
        interpreter.set_tensor(0, inputs)
        interpreter.invoke()
        return interpreter.get_tensor(depth)

    return step, lambda: [0]


def tesseract_line(threads: int) -> Program:
    """Reads one line of text through the C API of Debian's library."""
    set_variable("OMP_THREAD_LIMIT", threads)
    from PIL import Image, ImageDraw

    page = Image.new("L", (1000, 60), 255)
    ImageDraw.Draw(page).text((10, 10), SENTENCE, font_size=30)
    library, own = ctypes.CDLL("libtesseract.so.5"), threading.local()
    library.TessBaseAPICreate.restype = library.TessBaseAPIGetUTF8Text.restype = ctypes.c_void_p

    def start() -> None:
        own.reader = ctypes.c_void_p(library.TessBaseAPICreate())
        atexit.register(library.TessBaseAPIDelete, own.reader)
        if library.TessBaseAPIInit3(own.reader, None, b"eng"):
            raise OSError("Tesseract has no data for English")

    def step() -> numpy.ndarray:
        library.TessBaseAPISetImage(own.reader, page.tobytes(), *page.size, 1, page.width)
        library.TessBaseAPISetSourceResolution(own.reader, 300)
        text = ctypes.c_void_p(library.TessBaseAPIGetUTF8Text(own.reader))
        letters = numpy.frombuffer(ctypes.string_at(text), numpy.uint8)
        library.TessDeleteText(text)
        return letters

    in_every_thread(start)
    return step, lambda: [0]


def opencv_filters(threads: int) -> Program:
    import cv2

    if threads:
        cv2.setNumThreads(threads)
    frame = (random((720, 1280, 3)) * 255).astype(numpy.uint8)

    def step() -> numpy.ndarray:
        small = cv2.resize(cv2.GaussianBlur(frame, (5, 5), 0), (640, 640))
        return cv2.cvtColor(small, cv2.COLOR_BGR2LAB)

    return step, lambda: [cv2.getNumThreads()]


def tokenize(threads: int) -> Program:
    set_variable("RAYON_NUM_THREADS", threads)
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(Path(os.environ["EMBEDDER_DIR"], "tokenizer.json")))
    texts = [f"{i} {SENTENCE}" * 4 for i in range(64)]
    return lambda: numpy.array(tokenizer.encode_batch(texts)[-1].ids), lambda: [0]


def polars_groups(threads: int) -> Program:
    set_variable("POLARS_MAX_THREADS", threads)
    import polars

    table = polars.DataFrame({"key": numpy.arange(400000) % 1000, "value": random(400000)})
    return (
        lambda: table.group_by("key").max().sort("key")["value"].to_numpy(),
        lambda: [polars.thread_pool_size()],
    )


def duckdb_groups(threads: int) -> Program:
    import duckdb

    options = {"autoinstall_known_extensions": False} | ({"threads": threads} if threads else {})
    database = duckdb.connect(config=options)
    database.execute("create table t as select i % 1000 k, sin(i) v from range(1000000) r(i)")
    query, count = (
        "select max(v) v from t group by k order by k",
        "select current_setting('threads')",
    )
    return (
        lambda: database.cursor().execute(query).fetchnumpy()["v"],
        lambda: [database.execute(count).fetchone()[0]],
    )


def numexpr_formula(threads: int) -> Program:
    set_variable("NUMEXPR_NUM_THREADS", threads)
    import numexpr

    arrays = {"a": random(300000), "b": random(300000)}
    return lambda: numexpr.evaluate("sin(a) * b + a", arrays), lambda: [numexpr.get_num_threads()]


def blis_product(threads: int) -> Program:
    """The BLIS that spaCy and Thinc compute with."""
    set_variable("BLIS_NUM_THREADS", threads)
    from blis.py import gemm

    matrix = random((384, 384))
    return lambda: gemm(matrix, matrix), lambda: [0]


def xgrammar_schema(threads: int) -> Program:
    """Compiles a JSON schema, as a server does for a request that brings a new one."""
    import xgrammar
    from tokenizers import Tokenizer

    numbers = Tokenizer.from_file(
        str(Path(os.environ["EMBEDDER_DIR"], "tokenizer.json"))
    ).get_vocab()
    vocabulary = xgrammar.TokenizerInfo(sorted(numbers, key=numbers.get))
    options = {"max_threads": threads} if threads else {}
    compiler = xgrammar.GrammarCompiler(vocabulary, cache_enabled=False, **options)
    fields = {f"field{i}": {"type": kind} for i, kind in enumerate(["string", "number"] * 3)}
    schema = {"type": "object", "properties": fields}
    return lambda: numpy.array([compiler.compile_json_schema(schema).memory_size_bytes]), lambda: [
        0
    ]


def sherpa_voice(threads: int) -> Program:
    """A speaker's embedding from a made-up network, with a thread for each CPU."""
    import onnx.parser
    import sherpa_onnx

    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 13]>
        voice (float[n, t, 80] x) => (float[n, 768] y) {
            a = MatMul(x, first)  b = MatMul(a, next)  c = MatMul(b, next)
            y = ReduceMean<axes = [1], keepdims = 0>(c) }""")
    for name, rows in ("first", 80), ("next", 768):
        model.graph.initializer.append(onnx.numpy_helper.from_array(random((rows, 768)), name))
    facts = {"framework": "wespeaker", "output_dim": "768", "sample_rate": "16000"}
    onnx.helper.set_model_props(model, facts | {"normalize_samples": "1", "language": "none"})
    with tempfile.NamedTemporaryFile() as file:
        onnx.save(model, file.name)
        config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(file.name, threads or os.cpu_count())
        extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    sound = random(32000)

    def step() -> numpy.ndarray:
        stream = extractor.create_stream()
        stream.accept_waveform(16000, sound)
        stream.input_finished()
        return numpy.array(extractor.compute(stream))

    return step, lambda: [config.num_threads]


WORKLOADS = {
    **{f"numba-{layer}": partial(numba_blur, layer=layer) for layer in ("workqueue", "omp", "tbb")},
    "ncnn": ncnn_network,
    "paddle": paddle_network,
    "litert": litert_network,
    "tesseract": tesseract_line,
    "opencv": opencv_filters,
    "tokenizers": tokenize,
    "polars": polars_groups,
    "duckdb": duckdb_groups,
    "numexpr": numexpr_formula,
    "blis": blis_product,
    "xgrammar": xgrammar_schema,
    "sherpa-onnx": sherpa_voice,
}
