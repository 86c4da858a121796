"""Exports a network to ONNX or TensorRT, and checks the result against PyTorch before it is written."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from ultralytics.utils import AUTOINSTALL, LOGGER, is_dgx, is_jetson
from ultralytics.utils.export.engine import onnx2engine

from sar_yolo.engine.streams import ultralytics_on_stderr
from sar_yolo.errors import ModelError
from sar_yolo.files import write_atomically
from sar_yolo.inference.agreement import HALF, SINGLE, compare
from sar_yolo.inference.engine_file import ensure_key, write_engine
from sar_yolo.inference.onnx_runtime import OnnxRuntime
from sar_yolo.inference.runtime import GPU_BATCH
from sar_yolo.inference.tensorrt_runtime import TensorRtRuntime, require_tensorrt
from sar_yolo.inference.tiles import TILE
from sar_yolo.inference.torch_runtime import TorchRuntime
from sar_yolo.nn.network import Deployed, Network
from sar_yolo.nn.tracing import OPSET, to_onnx


def export_onnx(network: Network, path: Path, opset: int = OPSET) -> None:
    content = to_onnx(Deployed(network), path, opset)
    summary = compare(OnnxRuntime(content, path), TorchRuntime(network, torch.device("cpu")), path, SINGLE)
    LOGGER.info(f"The export {summary}")
    write_atomically(path, content)


def export_engine(
    network: Network, path: Path, opset: int = OPSET, batch: int = GPU_BATCH, device: str | int | None = None
) -> None:
    """Ultralytics profiles it from one image of 32 px to `batch` of twice `side`, and tunes it for `batch` of `side`.

    The ONNX model carries the precisions, which TensorRT obeys. Ultralytics' `quantize=16` would fetch ModelOpt.
    """
    _, gpu = require_tensorrt(path, device)
    if AUTOINSTALL and (is_jetson(jetpack=7) or is_dgx()):  # only if Ultralytics was imported before us
        raise ModelError(f"{path}: on this machine Ultralytics would reinstall TensorRT; set YOLO_AUTOINSTALL=false")
    ensure_key()  # before minutes of building
    LOGGER.info(f"Building an FP16 engine on {gpu}, which takes minutes")
    side = max(TILE, network.card.resize or 0)
    with TemporaryDirectory() as folder, torch.cuda.device(gpu):
        source, built = Path(folder, "model.onnx"), Path(folder, "model.engine")
        write_atomically(source, to_onnx(Deployed(network, half=True), path, opset))
        try:
            with ultralytics_on_stderr(quiet=True):  # it would call the engine FP32
                onnx2engine(str(source), built, dynamic=True, shape=(batch, 1, side, side))
        except (RuntimeError, TypeError) as error:  # the latter if the builder cannot start CUDA
            raise ModelError(f"{path}: not built; if memory ran short, lower batch=: {error}") from error
        plan = built.read_bytes()
    export = TensorRtRuntime(network.card, plan, path, device)
    LOGGER.info(f"The export {compare(export, TorchRuntime(network, torch.device('cpu')), path, HALF)}")
    write_engine(path, network.card, plan)
