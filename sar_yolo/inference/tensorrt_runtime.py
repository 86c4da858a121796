"""Runs a TensorRT engine. Ultralytics' backend would wait for the GPU at each call, and pip-install what it lacks."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sar_yolo.card import Card
from sar_yolo.errors import ModelError, UsageError
from sar_yolo.inference.cuda_feed import CudaFeed
from sar_yolo.inference.runtime import padded_to
from sar_yolo.nn.devices import choose_device

OLDEST_TENSORRT = 11  # earlier ones choose each layer's precision themselves, and may decode boxes in FP16


def require_tensorrt(path: Path, device: str | int | None) -> tuple[Any, torch.device]:
    """The `tensorrt` module and the GPU for the engine at `path`, or an error that names all that is missing."""
    missing = [] if torch.cuda.is_available() else ["an NVIDIA GPU (PyTorch sees none)"]
    advice = f"pip install 'tensorrt>={OLDEST_TENSORRT}'"
    try:
        trt = import_module("tensorrt")
        if int(trt.__version__.split(".")[0]) < OLDEST_TENSORRT:
            missing.append(f"a newer TensorRT than {trt.__version__} ({advice})")
    except (ImportError, OSError):
        missing.append(f"TensorRT ({advice})")
    if missing:
        raise ModelError(f"{path}: an engine needs {' and '.join(missing)}")
    if (chosen := choose_device(device)).type != "cuda":
        raise UsageError(f"{path}: an engine needs an NVIDIA GPU, not device {device}")
    return trt, chosen


class TensorRtRuntime:
    """A serialised engine that is trusted: see `engine_file`. `path` only names it in messages."""

    def __init__(self, card: Card, plan: bytes, path: Path, device: str | int | None) -> None:
        from ultralytics.utils.export.engine import get_tensorrt_logger

        trt, chosen = require_tensorrt(path, device)
        self.card, self._path = card, path
        logger = get_tensorrt_logger()  # TensorRT takes one for the whole process
        logger.min_severity = trt.Logger.INTERNAL_ERROR  # failures are raised, and need not be printed as well
        with torch.cuda.device(chosen):
            self._runtime = trt.Runtime(logger)  # which must outlive its engine
            self._runtime.engine_host_code_allowed = False
            self._engine = self._runtime.deserialize_cuda_engine(plan)
            if self._engine is None:
                raise ModelError(f"{path}: built for another GPU or TensorRT version; export it again here")
            self._context = self._engine.create_execution_context()
            if self._context is None:
                raise ModelError(f"{path}: {chosen} has too little free memory; export it with a lower batch=")
        self._least, _, self._most = map(tuple, self._engine.get_tensor_profile_shape("images", 0))
        self.batch: int = self._most[0]
        self._feed = CudaFeed(self._forward, chosen)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if (side := max(images.shape[2:])) > self._most[2]:
            raise ModelError(f"{self._path}: takes images of up to {self._most[2]} px a side, not {side}")
        # The network itself pads to a multiple of the profile's least side, so this changes no result.
        images = padded_to(images, self._least)
        outputs = [self._feed(images[start : start + self.batch]) for start in range(0, len(images), self.batch)]
        return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)

    def _forward(self, images: torch.Tensor) -> torch.Tensor:
        context = self._context
        if context.set_input_shape("images", tuple(images.shape)):
            output = images.new_empty(tuple(context.get_tensor_shape("output0")))
            if (
                context.set_tensor_address("images", images.data_ptr())
                and context.set_tensor_address("output0", output.data_ptr())
                and context.execute_async_v3(torch.cuda.current_stream(images.device).cuda_stream)
            ):
                return output
        raise ModelError(f"{self._path}: TensorRT could not run it on a batch of shape {list(images.shape)}")
