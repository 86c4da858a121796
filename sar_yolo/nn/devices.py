"""Chooses where torch computes."""

import torch
from ultralytics.utils.torch_utils import select_device

from sar_yolo.errors import UsageError
from sar_yolo.host import cpu_count


def use_every_core() -> None:
    """Undo `select_device`, which leaves one core idle each time that it is called."""
    torch.set_num_threads(cpu_count())


def cuda_works() -> bool:
    """Whether the first GPU runs a kernel. It may be present, yet full, or too old or new for this build of torch."""
    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda:0").sum())
    except RuntimeError:
        return False


def choose_device(name: object = None) -> torch.device:
    """The device that Ultralytics' notation names (`cpu`, `0`, `0,1`, `mps`); by default CUDA if it is present."""
    try:
        device = select_device("" if name is None else name, verbose=False)
    except ValueError as error:
        raise UsageError(f"device {name} is not available: PyTorch sees {torch.cuda.device_count()} GPUs") from error
    use_every_core()
    return device
