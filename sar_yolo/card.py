"""What a stored model says about itself. Checkpoints and exports carry the same card."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sar_yolo.errors import ModelError

FORMAT_VERSION = 1
LARGEST_CHIP = 1024


@dataclass(frozen=True)
class Scaling:
    """How radar values become the network's 0 to 255: linear amplitude, with the local sea at a fixed level."""

    quantile: float = 0.25
    """The quantile of nearby amplitudes that stands for the sea."""
    level: float = 15.0
    """The value that the sea is mapped to."""
    cell: int = 128
    """The sea is estimated every `cell` pixels, from the pixels within `cell` of that point."""


@dataclass(frozen=True)
class Card:
    """Everything besides the network that is needed to turn pixels into detections."""

    names: tuple[str, ...]
    threshold: float = 0.25
    """The operating point: the lowest score that is reported."""
    iou: float = 0.6
    """Boxes that overlap by more than this are one object."""
    resize: int | None = None
    """The input policy: the long side that images are resized to, or None for native pixels."""
    scaling: Scaling = field(default_factory=Scaling)
    band: str | None = None
    """The name or number of the band that was chosen for training, if one was."""

    def zoom(self, shape: tuple[int, int]) -> float:
        """What the input policy resizes an image by. A scene is too large to shrink under any, and keeps its pixels."""
        return self.resize / max(shape) if self.resize and max(shape) <= max(2 * self.resize, LARGEST_CHIP) else 1.0

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self), "names": list(self.names)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], path: Path) -> "Card":
        try:
            if stored["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{path}: stored in format {stored['format_version']}; upgrade sar-yolo to read it")
            return cls(
                names=tuple(map(str, stored["names"])),
                threshold=float(stored["threshold"]),
                iou=float(stored["iou"]),
                resize=stored["resize"] and int(stored["resize"]),
                scaling=Scaling(**stored["scaling"]),
                band=None if stored.get("band") is None else str(stored["band"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path}: damaged sar-yolo metadata ({error})") from error
