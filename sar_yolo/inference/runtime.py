"""What every way of running a network offers, and the choice between them."""

import ctypes
import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from sar_yolo.card import Card
from sar_yolo.catalog import DEFAULT_MODEL, find_weights
from sar_yolo.inference.cfar import Cfar

GPU_BATCH = 8
GPU_WORTHY_BYTES = 200_000_000  # a smaller job is done on the CPU before torch is imported and CUDA has started


class Runtime(Protocol):
    """A network: tensor in, tensor out."""

    @property
    def card(self) -> Card: ...

    @property
    def batch(self) -> int:
        """How many tiles' windows it is best given at once."""
        ...

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """[N, 1, H, W] float32 from 0 to 1, to [N, 4 + classes, anchors]: centre x, y, width, height, scores.

        A model with adaptive NMS adds a last row, each box's predicted density. Several threads may call it at once.
        """
        ...


def default_device(weights: str | Path | None, size_in_bytes: int) -> str | None:
    """A GPU for a large job with the bundled model, if one works. None leaves the choice to `load_runtime`."""
    bundled = weights is None or (weights == DEFAULT_MODEL and not Path(weights).is_file())
    return "0" if bundled and size_in_bytes >= GPU_WORTHY_BYTES and _has_gpu() else None


@cache
def _has_gpu() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:  # no driver, so torch need not be asked
        return False
    from sar_yolo.nn.devices import cuda_works

    return cuda_works()


def padded_to(images: np.ndarray, least: tuple[int, ...]) -> np.ndarray:
    """`images`, with fill at the end of each axis that is shorter than in the shape `least`."""
    short = [max(wanted - length, 0) for wanted, length in zip(least, images.shape, strict=True)]
    return np.pad(images, [(0, pixels) for pixels in short]) if any(short) else images


def load_runtime(weights: str | Path | None = None, device: str | int | None = None) -> Runtime:
    path, device = find_weights(weights, device), None if device is None else str(device).lower()
    if isinstance(path, str):
        return Cfar()
    status = path.stat()
    return _load(path, device, (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _load(path: Path, device: str | None, identity: tuple[int, ...]) -> Runtime:
    """`identity` only keys the cache, so that a loop over `detect` loads once and a changed file loads again."""
    if path.suffix.lower() == ".onnx":
        from sar_yolo.inference.onnx_runtime import OnnxRuntime

        return OnnxRuntime(path.read_bytes(), path)
    if path.suffix.lower() == ".engine":
        from sar_yolo.inference.engine_file import read_engine
        from sar_yolo.inference.tensorrt_runtime import TensorRtRuntime, require_tensorrt

        require_tensorrt(path, device)  # first, as exporting again would not help without them
        return TensorRtRuntime(*read_engine(path), path, device)
    from sar_yolo.inference.torch_runtime import fastest_runtime
    from sar_yolo.nn.checkpoint import load_checkpoint

    return fastest_runtime(load_checkpoint(path).network, device)
