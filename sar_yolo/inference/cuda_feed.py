"""Feeds one GPU from several threads, so that their transfers overlap its work."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch

from sar_yolo.errors import ModelError


@cache
def _launcher(device: torch.device) -> tuple[ThreadPoolExecutor, Any]:
    """The one thread and stream that compute. cuDNN plans each shape anew in each thread, and callers come and go."""
    return ThreadPoolExecutor(1), torch.cuda.Stream(device)


class CudaFeed:
    """Each caller uploads and downloads through pinned memory on a stream of its own, and waits once.

    `forward` is called by one thread only. It queues work on the current stream, and must not wait for it.
    """

    def __init__(self, forward: Callable[[torch.Tensor], torch.Tensor], device: torch.device) -> None:
        self._forward, self._device = forward, device
        self._thread, self._compute = _launcher(device)
        self._compute.wait_stream(torch.cuda.current_stream(device))  # which has uploaded the weights
        self._idle: list[Any] = []  # streams are reused, since torch keeps GPU memory apart for each

    def __call__(self, images: np.ndarray) -> np.ndarray:
        try:
            stream = self._idle.pop()
        except IndexError:
            stream = torch.cuda.Stream(self._device)
        try:
            # Every tensor is held until the wait is over, so none is reused while another stream needs it.
            with torch.cuda.stream(stream), torch.inference_mode():
                sent = self._staged(torch.from_numpy(images)).to(self._device, non_blocking=True)
                output = self._thread.submit(self._launch, sent, stream).result()
                received = self._staged(output)
                done = torch.cuda.Event(blocking=True)  # sleeps, where a stream's own wait would spin on a core
                done.record(stream)
            done.synchronize()
        except torch.OutOfMemoryError as error:
            raise ModelError(f"{self._device} is out of memory; free some, or use the CPU") from error
        self._idle.append(stream)
        return received.numpy()

    def _staged(self, tensor: torch.Tensor) -> torch.Tensor:
        """A copy in pinned memory, whose blocks torch recycles."""
        buffer = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=self._device.type == "cuda")
        return buffer.copy_(tensor, non_blocking=True)

    @torch.inference_mode()
    def _launch(self, images: torch.Tensor, stream: Any) -> torch.Tensor:
        self._compute.wait_stream(stream)
        # If the program has turned it on, cuDNN would time every algorithm for each of hundreds of window shapes.
        tuning, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
        try:
            with torch.cuda.stream(self._compute):
                output = self._forward(images).contiguous()
        finally:
            if tuning:
                torch.backends.cudnn.benchmark = True
        stream.wait_stream(self._compute)
        return output
