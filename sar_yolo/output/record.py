"""What a result says about itself: how it was made, where was searched, and what could not be."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from sar_yolo.card import Scaling
from sar_yolo.output.ships import Ship
from sar_yolo.raster.bands import Band
from sar_yolo.raster.mosaic import Mosaic
from sar_yolo.raster.radiometry import Unit
from sar_yolo.version import __version__


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What made a result. It equals its copy that is read back from a file."""

    version: str = __version__
    weights: str
    sha256: str | None = None
    """Of the weights' file, if there is one."""
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(plain(vars(self)))


@dataclass(frozen=True)
class Failure:
    """A source that could not be searched."""

    source: str
    cause: str


@dataclass(frozen=True, eq=False)
class Origin:
    """The arguments of `open_scene` that give a scene again, for pictures."""

    raster: Path | Mosaic | np.ndarray
    scaling: Scaling
    band: Band = None
    unit: Unit | None = None


@dataclass(frozen=True, kw_only=True)
class Search:
    """One scene that was looked at. Fields that are left out of its `repr` are not written to files."""

    source: str | None
    time: str | None = None
    shape: tuple[int, int]
    """Height and width."""
    band: str
    unit: str
    fingerprint: str | None = None
    """Changes when the input does."""
    footprint: dict[str, Any] | None = None
    """The area searched, as a GeoJSON geometry in WGS 84: see `geometry.footprint`."""
    pixel_footprint: dict[str, Any] | None = None
    """The same in the scene's pixels: see `geometry.polygons`."""
    ships: Sequence[Ship] = field(default=(), repr=False)
    """The very objects that its `Detections` hold."""
    boxes: np.ndarray | None = field(default=None, repr=False, compare=False)
    """[N, 4 or more] boxes of `ships` in the scene's pixels, where those differ from their own, as in a mosaic."""
    origin: Origin | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        stored = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.repr}
        return plain({**stored, "ships": len(self.ships)})


def plain(value: Any) -> Any:
    """`value` as JSON holds it, in text that UTF-8 can encode. A file name's stray byte becomes, say, `\\xe9`."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return re.sub("[\ud800-\udfff]", lambda stray: f"\\x{ord(stray[0]) & 255:02x}", str(value))
