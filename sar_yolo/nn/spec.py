"""The top level of a model YAML: its keys, its scale and its anchors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ultralytics.utils.ops import make_divisible

from sar_yolo.errors import ModelError, suggest

STOCK_KEYS = (
    "nc", "channels", "activation", "reg_max", "end2end", "scales", "scale", "depth_multiple", "width_multiple",
    "backbone", "head",
)  # fmt: skip
KEYS = (*STOCK_KEYS, "description", "anchors", "parts", "baseline", "recipe")
MAX_REPEATS = 100
MAX_CHANNELS = 8192
MAX_ROWS = 1000


@dataclass(frozen=True)
class Scale:
    """One entry of a YAML's `scales`."""

    name: str | None
    depth: float
    width: float
    max_channels: float = MAX_CHANNELS

    @classmethod
    def of(cls, spec: Mapping[str, Any]) -> "Scale":
        if not (scales := spec.get("scales")):
            return cls(None, spec.get("depth_multiple", 1.0), spec.get("width_multiple", 1.0))
        try:
            name = spec.get("scale") or next(iter(scales))
            if name not in scales:
                raise ModelError(f"no size {name!r}{suggest(str(name), map(str, scales))}")
            return cls(name, *scales[name])
        except (TypeError, IndexError) as error:
            raise ModelError("`scales` must map each name to [depth, width, max_channels]") from error

    def channels(self, nominal: int) -> int:
        channels = make_divisible(min(nominal, self.max_channels) * self.width, 8)
        if not 0 < channels <= MAX_CHANNELS:
            raise ModelError(f"{channels} channels; the limit is {MAX_CHANNELS}")
        return channels

    def repeats(self, nominal: int) -> int:
        repeats = max(round(nominal * self.depth), 1) if nominal > 1 else nominal
        if not 0 < repeats <= MAX_REPEATS:
            raise ModelError(f"{repeats} repeats; the limit is {MAX_REPEATS}")
        return repeats


def check_keys(spec: Mapping[str, Any]) -> None:
    for key in spec:
        if key not in KEYS:
            raise ModelError(f"unknown key {key!r}{suggest(key, KEYS)}")
    if not (all(isinstance(spec.get(part), list) for part in ("backbone", "head")) and spec["backbone"] + spec["head"]):
        raise ModelError("expected lists of rows under `backbone` and `head`")
    if (rows := len(spec["backbone"] + spec["head"])) > MAX_ROWS:
        raise ModelError(f"{rows} rows; the limit is {MAX_ROWS}")
    if spec["channels"] not in (1, 3):
        raise ModelError("`channels` must be 1, or 3 to feed the same band three times")


def anchor_shapes(spec: Mapping[str, Any]) -> list[list[tuple[float, float]]]:
    """Each level's (width, height) pairs. `anchors` has a flat row for each level, or maps each size to such rows."""
    rows = spec.get("anchors")
    rows = rows.get(Scale.of(spec).name) if isinstance(rows, dict) else rows
    is_table = isinstance(rows, list) and all(isinstance(row, list) and row and len(row) % 2 == 0 for row in rows)
    if not (rows and is_table and all(type(side) in (int, float) and side > 0 for row in rows for side in row)):
        raise ModelError("`anchors` must have a row of widths and heights for each level, such as [10, 13, 16, 30]")
    return [list(zip(row[::2], row[1::2], strict=True)) for row in rows]
