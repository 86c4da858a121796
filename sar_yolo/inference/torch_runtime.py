"""Runs a network that is held in PyTorch."""

import logging
from pathlib import Path
from threading import Lock

import numpy as np
import torch

from sar_yolo.errors import ModelError
from sar_yolo.inference.agreement import SINGLE, compare
from sar_yolo.inference.cuda_feed import CudaFeed
from sar_yolo.inference.runtime import GPU_BATCH, Runtime
from sar_yolo.nn.devices import choose_device
from sar_yolo.nn.network import Deployed, Network

log = logging.getLogger(__name__)

EXPORT_WORTHY_PIXELS = 16_000_000  # by then YOLO11n has lost about as much time in PyTorch as its export takes


def fastest_runtime(network: Network, device: str | int | None = None) -> Runtime:
    """For prediction: half precision on CUDA, and ONNX Runtime for a long job on the CPU."""
    chosen = choose_device(device)
    if chosen.type == "cpu":
        return SwitchingRuntime(network)
    return TorchRuntime(network, chosen, half=chosen.type == "cuda")


class TorchRuntime:
    """A frozen copy of `network`, on CUDA if there is one and `device` does not say otherwise."""

    def __init__(self, network: Network, device: str | int | torch.device | None = None, half: bool = False) -> None:
        self.card = network.card
        self._turn = Lock()  # on the CPU, one call uses every core
        self._device = device if isinstance(device, torch.device) else choose_device(device)
        self.module = Deployed(network, half).to(self._device).to(memory_format=torch.channels_last)
        self._feed = CudaFeed(self.module, self._device) if self._device.type == "cuda" else None
        self.batch = GPU_BATCH if self._feed else 1

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self._feed:
            return self._feed(images)
        with self._turn, torch.inference_mode():
            return self.module(torch.from_numpy(images).to(self._device)).cpu().numpy()


class SwitchingRuntime:
    """On the CPU: PyTorch at first, then an ONNX export in memory, unless the network has none that agrees with it."""

    batch = 1

    def __init__(self, network: Network) -> None:
        self.card = network.card
        self.current: Runtime = TorchRuntime(network, torch.device("cpu"))
        self._pixels, self._turn = 0, Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        with self._turn:  # nothing else may run the module while it is traced
            before, self._pixels = self._pixels, self._pixels + images.size
            if isinstance(self.current, TorchRuntime) and before < EXPORT_WORTHY_PIXELS <= self._pixels:
                self.current = _exported(self.current)
            if isinstance(self.current, TorchRuntime):
                return self.current(images)
        return self.current(images)


def _exported(original: TorchRuntime) -> Runtime:
    from sar_yolo.inference.onnx_runtime import OnnxRuntime
    from sar_yolo.nn.tracing import to_onnx

    name = Path("ONNX")
    try:
        export = OnnxRuntime(to_onnx(original.module, name), name)
        compare(export, original, name, SINGLE)
    except ModelError as error:
        log.info("Staying in PyTorch, which is slower. %s", error)
        return original
    return export
