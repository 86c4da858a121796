"""Checkpoints: tensors and plain data only, so that they run no code and outlive any renaming of ours."""

import io
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from ultralytics.nn.tasks import torch_safe_load

from sar_yolo.card import Card
from sar_yolo.errors import ModelError
from sar_yolo.files import write_atomically
from sar_yolo.nn.network import Network
from sar_yolo.nn.spec import STOCK_KEYS


@dataclass(frozen=True)
class Checkpoint:
    """A network, with what its trainer needs to carry on if the run is unfinished."""

    network: Network
    training: dict[str, Any] | None = None


def save_checkpoint(path: Path, checkpoint: Checkpoint, half: bool = False) -> None:
    """With `half`, kernels are stored in FP16, which nearly halves the file. They load as FP32 all the same."""
    network = checkpoint.network
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    weights |= {name: tensor.half() for name, tensor in weights.items() if half and _suits_half(tensor)}
    content = {**network.card.to_dict(), "yaml": network.yaml, "weights": weights, "training": checkpoint.training}
    buffer = io.BytesIO()
    torch.save(content, buffer)
    write_atomically(path, buffer.getvalue())


def _suits_half(tensor: torch.Tensor) -> bool:
    """Not biases or batch norms, which are few and sensitive, nor a kernel with a filter beyond FP16's normal range."""
    if tensor.ndim < 2:
        return False
    peaks, limits = tensor.flatten(1).abs().amax(1), torch.finfo(torch.float16)
    return bool(peaks.max() <= limits.max and ((peaks >= limits.tiny) | (peaks == 0)).all())


def load_checkpoint(path: Path) -> Checkpoint:
    """One of our checkpoints, or a stock Ultralytics detector's. Neither is fully unpickled."""
    if not zipfile.is_zipfile(path):
        raise ModelError(f"{path}: not a PyTorch checkpoint, or truncated")
    try:
        if torch.serialization.get_unsafe_globals_in_checkpoint(path) or _holds_modules(path):
            return _load_stock(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
        if not isinstance(content, dict) or "format_version" not in content:
            raise ModelError(f"{path}: not a sar-yolo or Ultralytics checkpoint")
        card = Card.from_dict(content, path)
        network = Network(content["yaml"], card, path)
        network.load_state_dict(content["weights"])
        return Checkpoint(network, content["training"])
    except (KeyError, AttributeError, TypeError, ValueError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise ModelError(f"{path}: damaged checkpoint: {str(error)[:200]}") from error


def _holds_modules(path: Path) -> bool:
    """Whether the pickle names Ultralytics' classes, which torch calls safe once one stock file has been loaded."""
    with zipfile.ZipFile(path) as archive:
        return any(b"cultralytics.nn." in archive.read(n) for n in archive.namelist() if n.endswith("data.pkl"))


def _load_stock(path: Path) -> Checkpoint:
    try:
        content, _ = torch_safe_load(path.absolute(), safe_only=True)
    except (TypeError, ImportError) as error:
        raise ModelError(f"{path}: refused, as it holds more than an Ultralytics model and could run code") from error
    stock = content.get("ema") or content["model"]
    settings = content.get("train_args") or {}
    size = settings.get("imgsz", 640)
    card = Card(
        names=tuple(str(stock.names[index]) for index in range(len(stock.names))),
        iou=0.7,  # Ultralytics' default
        resize=size if isinstance(size, int) else max(size),
    )
    spec = {"channels": 3} | {key: value for key, value in stock.yaml.items() if key in STOCK_KEYS}
    network = Network(spec, card, path)
    network.load_state_dict(stock.float().state_dict())
    return Checkpoint(network)
