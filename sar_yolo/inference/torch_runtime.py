"""Runs a network in PyTorch."""

from threading import Lock

import numpy as np
import torch

from sar_yolo.nn.devices import choose_device
from sar_yolo.nn.network import Deployed, Network


class TorchRuntime:
    """A frozen copy of `network`, on CUDA if there is one and `device` does not say otherwise."""

    batch = 1

    def __init__(self, network: Network, device: str | int | torch.device | None = None) -> None:
        self.card = network.card
        self._turn = Lock()  # it uses every core, and a stock head keeps its anchors between calls
        self._device = device if isinstance(device, torch.device) else choose_device(device)
        self._module = Deployed(network).to(self._device).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> np.ndarray:
        with self._turn:
            return self._module(torch.from_numpy(images).to(self._device)).cpu().numpy()
