"""The CUDA and TensorRT paths: with stand-ins on the CPU, and for real where there is a GPU."""

import ctypes
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from ultralytics.utils.export.engine import get_tensorrt_logger

from sar_yolo import SARYOLO, detect
from sar_yolo.card import Card
from sar_yolo.catalog import MODELS
from sar_yolo.engine import exporter
from sar_yolo.engine.weights import open_network
from sar_yolo.errors import ModelError
from sar_yolo.inference import cuda_feed, engine_file, runtime, tensorrt_runtime
from sar_yolo.inference.agreement import HALF, compare
from sar_yolo.inference.onnx_runtime import OnnxRuntime
from sar_yolo.inference.torch_runtime import TorchRuntime
from sar_yolo.nn import devices
from sar_yolo.nn.network import Deployed, Network
from sar_yolo.raster.simulation import simulate

CPU = torch.device("cpu")
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def small(head):
    spec = {"backbone": [[-1, 1, "Conv", [8, 3, 8]]], "head": [[[-1], 1, head, ["nc"]]], "anchors": [[2049, 33]]}
    return Network(spec, Card(("ship",)))


@pytest.fixture(autouse=True)
def own_key(tmp_path, monkeypatch):
    monkeypatch.setattr(engine_file, "key_path", lambda: tmp_path / "config/engine.key")


def test_a_gpu_is_the_default_only_for_a_large_job_with_the_bundled_model(monkeypatch):
    monkeypatch.setattr(runtime, "_has_gpu", lambda: True)
    jobs = [(None, 10**9), ("sar-yolo-n", 10**9), (None, 10**6), ("cfar", 10**9), ("mine.onnx", 10**9)]
    assert [runtime.default_device(*job) for job in jobs] == ["0", "0", None, None, None]


def test_without_a_driver_torch_is_not_asked(monkeypatch):
    def absent(name):
        raise OSError(name)

    monkeypatch.setattr(runtime, "ctypes", SimpleNamespace(CDLL=absent))
    monkeypatch.setattr(devices, "cuda_works", pytest.fail)
    assert not runtime._has_gpu.__wrapped__()


@pytest.mark.parametrize("head", ["LightDetect", "AnchorDetect", "Detect", "v10Detect"])
def test_half_precision_decodes_boxes_in_single(head):
    network, images = small(head), torch.rand(1, 1, 8, 2300)
    half, types = Deployed(network, half=True), set()
    half.network.model[0].register_forward_hook(lambda _, __, out: types.add(out.dtype))
    found = half(images)
    assert (types, found.dtype) == ({torch.float16}, torch.float32)
    torch.testing.assert_close(found, Deployed(network)(images), atol=0.1, rtol=0)


@pytest.mark.parametrize("head", ["LightDetect", "AnchorDetect", "Detect"])
def test_a_forward_pass_makes_and_reads_nothing_on_the_host(head):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            assert all(x.is_meta for x in (*args, result) if isinstance(x, torch.Tensor)), function
            return result

    deployed, images = Deployed(small(head), half=True).to("meta"), torch.empty(2, 1, 40, 70, device="meta")
    with Watch():
        deployed(images)  # reading a value from the meta device raises


def test_the_bundled_model_agrees_with_itself_in_half_precision():
    network = open_network(MODELS / "sar-yolo-n.pt")
    compare(TorchRuntime(network, CPU, half=True), TorchRuntime(network, CPU), MODELS, HALF)


@pytest.fixture
def streams(monkeypatch):
    """Stand-ins for CUDA's streams, which only note what they are asked."""
    calls = []

    class Stream:
        cuda_stream = 7

        def __init__(self, device):
            calls.append("stream")

        def wait_stream(self, other):
            calls.append("order")

    current = Stream(CPU)
    event = SimpleNamespace(record=lambda stream: None, synchronize=lambda: calls.append("wait"))
    monkeypatch.setattr(torch.cuda, "Stream", Stream)
    monkeypatch.setattr(torch.cuda, "Event", lambda blocking: event)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    for name in ("stream", "device"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    yield calls
    cuda_feed._launcher.cache_clear()


def test_threads_share_one_computing_thread_and_wait_once_a_batch(streams, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    seen = set()

    def forward(images):
        seen.add((threading.get_ident(), torch.backends.cudnn.benchmark))
        streams.append("compute")
        return images * 2

    feed, batches = cuda_feed.CudaFeed(forward, CPU), np.random.default_rng(0).random((20, 8, 1, 4, 4), np.float32)
    streams.clear()
    feed(batches[0])
    assert streams == ["stream", "order", "compute", "order", "wait"]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(feed, batches)), batches * 2)
    assert streams.count("wait") == 21
    assert streams.count("stream") <= 4
    assert [tuning for _, tuning in seen] == [False]
    assert torch.backends.cudnn.benchmark


def test_a_full_gpu_gets_one_line(streams):
    def forward(images):
        raise torch.OutOfMemoryError

    with pytest.raises(ModelError, match="is out of memory"):
        cuda_feed.CudaFeed(forward, CPU)(np.zeros(1, np.float32))


@pytest.mark.parametrize(
    ("gpu", "version", "message"),
    [
        (False, "11.4.0", r"needs an NVIDIA GPU \(PyTorch sees none\)$"),
        (True, None, r"needs TensorRT \(pip"),
        (True, "10.16.1", r"needs a newer TensorRT than 10\.16\.1"),
        (False, None, r"needs an NVIDIA GPU .* and TensorRT"),
    ],
)
def test_what_is_missing_is_named(tmp_path, monkeypatch, gpu, version, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setitem(sys.modules, "tensorrt", version and SimpleNamespace(__version__=version))
    with pytest.raises(ModelError, match=message):
        SARYOLO().export("engine", out=tmp_path / "a.engine")
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.engine").touch()
    with pytest.raises(ModelError, match=message):
        runtime.load_runtime(tmp_path / "a.engine")


@pytest.fixture
def tensorrt(streams, monkeypatch):
    """A stand-in for TensorRT under Ultralytics' own builder. Its plan is the ONNX model, which ONNX Runtime runs."""
    trt, addresses = MagicMock(__version__="11.4.0"), {}
    builder, engine = trt.Builder(), trt.Runtime().deserialize_cuda_engine.return_value
    context, profile = engine.create_execution_context(), builder.create_optimization_profile().set_shape
    builder.create_network().configure_mock(num_inputs=1, num_outputs=0)
    builder.create_network().get_input().shape = (-1, 1, -1, -1)

    def parse(file):
        builder.build_serialized_network.return_value = Path(file).read_bytes()
        trt.run = OnnxRuntime(Path(file).read_bytes(), Path(file))
        return True

    def set_shape(name, shape):
        trt.shape = shape
        return (np.clip(shape, profile.call_args.kwargs["min"], profile.call_args.kwargs["max"]) == shape).all()

    def at(name, shape):
        return np.ctypeslib.as_array(ctypes.cast(addresses[name], ctypes.POINTER(ctypes.c_float)), shape)

    def execute(stream):
        output = trt.run(at("images", trt.shape))
        at("output0", output.shape)[:] = output
        return True

    trt.OnnxParser().parse_from_file = parse
    engine.get_tensor_profile_shape = lambda name, index: list(profile.call_args.kwargs.values())
    context.set_input_shape, context.execute_async_v3 = set_shape, execute
    context.get_tensor_shape = lambda name: trt.run(np.zeros(trt.shape, np.float32)).shape
    context.set_tensor_address = lambda name, address: not addresses.update({name: address})
    monkeypatch.setitem(sys.modules, "tensorrt", trt)
    for module in (exporter, tensorrt_runtime):
        monkeypatch.setattr(module, "require_tensorrt", lambda path, device: (trt, CPU))
    yield trt
    get_tensorrt_logger.cache_clear()


def test_an_engine_is_built_stored_and_run(tmp_path, trained, voc, tensorrt):
    model = SARYOLO(trained / "weights/best.pt")
    path = model.export("engine", out=tmp_path / "a.engine", batch=2)
    profile = tensorrt.Builder().create_optimization_profile().set_shape.call_args.kwargs
    assert profile == {"min": (1, 1, 32, 32), "opt": (2, 1, 1536, 1536), "max": (2, 1, 3072, 3072)}
    engine, original = runtime.load_runtime(path), TorchRuntime(model.model, CPU)
    assert (engine.card, engine.batch, tensorrt.Runtime().engine_host_code_allowed) == (original.card, 2, False)
    for shape in [(5, 1, 1, 1), (1, 1, 20, 2048)]:
        images = np.random.default_rng(0).random(shape, np.float32) / 8
        np.testing.assert_allclose(engine(images), original(images), atol=0.2)
    with pytest.raises(ModelError, match="up to 3072 px"):
        engine(np.zeros((1, 1, 1, 3073), np.float32))
    assert SARYOLO(path).val(voc).box.map50 > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"ship", b"boat")),
        lambda path: path.write_bytes(b"ftrt from another program"),
        lambda path: path.write_bytes(b"\2\0\0\0{}plan"),
        lambda path: engine_file.key_path().write_text("another user's"),
        lambda path: engine_file.key_path().unlink(),
    ],
)
def test_only_the_users_own_engines_reach_tensorrt(tmp_path, monkeypatch, change):
    monkeypatch.setattr(tensorrt_runtime, "require_tensorrt", lambda path, device: (None, CPU))
    engine_file.write_engine(path := tmp_path / "a.engine", Card(("ship",)), b"plan")
    assert engine_file.read_engine(path) == (Card(("ship",)), b"plan")
    assert engine_file.key_path().stat().st_mode & 0o077 == 0
    change(path)
    with pytest.raises(ModelError, match=r"a\.engine: (refused|has no sar-yolo metadata)"):
        runtime.load_runtime(path)


@cuda
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("kind", ["pt", "engine"])
def test_a_gpu_finds_the_cpus_ships(tmp_path, kind, dense):
    weights = "sar-yolo-n.pt"
    if kind == "engine":
        pytest.importorskip("tensorrt", "11")
        weights = SARYOLO().export("engine", out=tmp_path / "a.engine")
    scene = simulate(2100, 9000, 150).amplitude
    cpu, gpu = detect(scene, device="cpu", dense=dense), detect(scene, weights=weights, device="0", dense=dense)
    sure = runtime.load_runtime().card.threshold + HALF.scores  # a ship at the threshold may fall on either side
    assert (cpu.scores > sure).sum() > 50
    for one, other in ((cpu, gpu), (gpu, cpu)):
        distances = np.abs(one.boxes[one.scores > sure, None] - other.boxes).max(axis=2)
        assert distances.min(axis=1).max() < 1


@cuda
@pytest.mark.parametrize("head", ["LightDetect", "AnchorDetect", "Detect"])
def test_a_forward_pass_never_waits_for_the_gpu(head):
    module, images = TorchRuntime(small(head), "0", half=True).module, torch.rand(2, 1, 64, 96, device="cuda:0")
    torch.cuda.set_sync_debug_mode("error")
    try:
        module(images)
    finally:
        torch.cuda.set_sync_debug_mode("default")
