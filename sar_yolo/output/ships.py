"""One detection, and how boxes become detections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sar_yolo.inference.boxes import centres
from sar_yolo.output.geometry import box_geometry
from sar_yolo.raster.geolocation import Georeference


@dataclass(frozen=True, kw_only=True)
class Ship:
    """One detection. The fields but `geometry` are its GeoJSON properties, and None stands for unknown."""

    source: str | None
    time: str | None = None
    label: str
    score: float
    x0: float
    y0: float
    x1: float
    y1: float
    lon: float | None = None
    lat: float | None = None
    length_m: float | None = None
    width_m: float | None = None
    axis_deg: float | None = None
    near_shore: bool | None = None
    geometry: dict[str, Any] | None = field(default=None, repr=False)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        properties = dict(vars(self))
        return {"type": "Feature", "geometry": properties.pop("geometry"), "properties": properties}


def describe(
    boxes: np.ndarray,
    names: Sequence[str],
    source: str | None,
    place: Georeference | None,
    *,
    time: str | None = None,
    hulls: np.ndarray | None = None,
    near_shore: np.ndarray | Sequence[bool | None] | None = None,
    source_at: Callable[[float, float], tuple[Path, tuple[int, int]]] | None = None,
) -> list[Ship]:
    """A ship for each row of `boxes`, in the same order.

    Args:
        boxes: [N, 6] rows of x0, y0, x1, y1, score and class, in the scene's pixels.
        names: The class names.
        source: The scene's name.
        place: Where the scene lies, if it is on the map.
        time: The acquisition time, ISO 8601 UTC.
        hulls: [N, 3] rows of length and width in metres and axis in degrees, with NaN for unknown.
        near_shore: [N] flags.
        source_at: For a mosaic, the tile at a pixel and its offset. A ship takes that tile's name and pixels.
    """
    rows: list[dict[str, Any]] = [
        {"source": source, "time": time, "label": names[int(label)], "score": round(score, 4)}
        for score, label in boxes[:, 4:].tolist()
    ]

    def add(keys: str, values: Sequence[Sequence[Any]]) -> None:
        for row, known in zip(rows, values, strict=True):
            row.update(zip(keys.split(), known, strict=True))

    pixels = boxes[:, :4].astype(float)
    corners = pixels[:, [[0, 1], [0, 3], [2, 3], [2, 1]]]
    middles = centres(pixels)
    if source_at is not None:
        for row, box, (x, y) in zip(rows, pixels, middles.tolist(), strict=True):
            tile, offset = source_at(x, y)
            row["source"] = str(tile)
            box -= np.tile(offset, 2)
    add("x0 y0 x1 y1", pixels.round(2).tolist())
    if place is not None:
        points = place.locate(np.concatenate([middles[:, None], corners], axis=1))
        add("lon lat", points[:, 0].round(7).tolist())
        add("geometry", [[box_geometry(ring)] for ring in points[:, 1:]])
    if hulls is not None:
        measures = np.asarray(hulls, float).round(1).astype(object)
        measures[~np.isfinite(hulls)] = None
        add("length_m width_m axis_deg", measures.tolist())
    if near_shore is not None:
        add("near_shore", [[None if near is None else bool(near)] for near in near_shore])
    return [Ship(**row) for row in rows]
