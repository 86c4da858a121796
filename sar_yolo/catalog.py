"""Finds the model YAMLs, weights and data set YAMLs that ship with the package."""

from importlib.resources import files
from pathlib import Path

from sar_yolo.errors import ModelError, UsageError, suggest

DEFAULT_MODEL = "sar-yolo-n"
CFAR = "cfar"
EXPORTS = ("onnx", "engine")
MODELS = Path(str(files("sar_yolo.models")))
DATA = Path(str(files("sar_yolo.data")))


def find_model(name: str | Path, suffix: str) -> Path:
    """A local file, or else the bundled one of that name. A bare name takes `suffix`. Nothing is downloaded."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.name == str(name):
        bundled = MODELS / (path.name if path.suffix else path.name + suffix)
        if bundled.is_file():
            return bundled
        if (MODELS / f"{path.stem}.yaml").is_file() and suffix != ".yaml":
            raise ModelError(f"{name}: has no bundled weights; train it with `sar-yolo train --model {path.stem}`")
        if not path.suffix:
            names = [*sorted(file.stem for file in MODELS.glob(f"*{suffix}")), CFAR]
            raise ModelError(f"{name}: no such model or file{suggest(path.name, names)}")
    raise ModelError(f"{name}: no such file (models are never downloaded)")


def find_source(name: str | Path, suffix: str) -> Path | str:
    """As `find_model`, but `cfar` has no file and stands for itself."""
    return CFAR if name == CFAR else find_model(name, suffix)


def find_weights(weights: str | Path | None, device: str | int | None) -> Path | str:
    """The file that `weights` names, or `cfar`. A bundled model is ONNX on the CPU, and PyTorch on another device."""
    on_cpu = device is None or str(device).lower() == "cpu"
    path = find_source(weights or DEFAULT_MODEL, ".onnx" if on_cpu else ".pt")
    if isinstance(path, str):
        if not on_cpu:
            raise UsageError(f"cfar runs on the CPU, not on device {device}")
    elif path.suffix.lower()[1:] not in ("pt", *EXPORTS):
        raise ModelError(f"{path}: expected weights in a .pt, .onnx or .engine file")
    elif path.suffix.lower() == ".onnx" and not on_cpu:
        raise UsageError(f"{path}: ONNX models run on the CPU; use a .pt file for device {device}")
    return path
