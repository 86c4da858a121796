"""Joins tiles that lie on one grid into one scene.

Not a VRT: that knows one fill value for each tile, so a tile's untagged fill would cover its neighbour's pixels.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.io import DatasetReader

from sar_yolo.errors import RasterError
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.opening import GDAL_OPTIONS, open_dataset, open_file, reading
from sar_yolo.raster.planes import FilePlane, Window, cut, fill_of
from sar_yolo.raster.safe import is_product
from sar_yolo.raster.times import acquisition_time

log = logging.getLogger(__name__)

MISALIGNMENT = 0.05  # in pixels, at any corner of a tile
MAX_OPEN_FILES = 64
SAMPLE = 256  # the side of the patch in which overlapping tiles are compared


@dataclass(frozen=True)
class Mosaic:
    """Tiles that touch. Where they overlap, the first that holds data is read."""

    paths: tuple[Path, ...]
    windows: tuple[Window, ...]
    """Where each tile lies. Whatever they leave uncovered is fill."""
    crs: CRS
    transform: Affine
    time: str | None

    def __str__(self) -> str:
        return f"mosaic of {self.paths[0]} and {len(self.paths) - 1} more"

    @cached_property
    def boxes(self) -> np.ndarray:
        """`windows` as an [N, 4] array."""
        return np.array(self.windows)

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.boxes[:, 3].max()), int(self.boxes[:, 2].max())

    @property
    def georeference(self) -> Georeference:
        return Georeference(str(self), self.crs, self.transform, (self.shape[1] / 2, self.shape[0] / 2))

    def source_at(self, x: float, y: float) -> tuple[Path, tuple[int, int]]:
        """The first tile that covers a position, or else the nearest, and the (x, y) of its top left corner."""
        starts, ends = self.boxes[:, :2], self.boxes[:, 2:] - 1
        pixel = np.floor([x, y])
        index = np.linalg.norm(pixel.clip(starts, ends) - pixel, axis=1).argmin()
        return self.paths[index], self.windows[index][:2]


class Tiles:
    """The files of a mosaic, of which only the last few used are open."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._open: dict[int, DatasetReader] = {}

    def __getitem__(self, index: int) -> DatasetReader:
        self._open[index] = self._open.pop(index) if index in self._open else open_file(self._paths[index])
        if len(self._open) > MAX_OPEN_FILES:
            self._open.pop(next(iter(self._open))).close()
        return self._open[index]

    def plane(self, index: int, band: int | str | None) -> FilePlane:
        return FilePlane(self[index], band, str(self._paths[index]))

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


class MosaicPlane:
    """One band of every tile."""

    def __init__(self, mosaic: Mosaic, tiles: Tiles, band: int | str | None) -> None:
        self._mosaic, self._tiles, self._band = mosaic, tiles, band
        self.source, self.shape, self.windows = str(mosaic), mosaic.shape, list(mosaic.windows)
        first = tiles.plane(0, band)
        self.band, self.unit = first.band, first.unit
        with reading(first.source):
            self._dtype = first.read(0, 0, 1, 1)[0].dtype

    def read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray | None]:
        window = Window(x0, y0, x1, y1)
        values, fill = np.zeros((y1 - y0, x1 - x0), self._dtype), np.ones((y1 - y0, x1 - x0), bool)
        for index, part in _overlaps(self._mosaic.boxes, window):
            there = np.s_[part.y0 - y0 : part.y1 - y0, part.x0 - x0 : part.x1 - x0]
            if fill[there].any():
                found, empty = _read(self._tiles.plane(index, self._band), part, self.windows[index])
                np.copyto(values[there], found, where=fill[there] & ~empty)
                fill[there] &= empty
        return values, fill


def _overlaps(boxes: np.ndarray, window: Sequence[int]) -> Iterator[tuple[int, Window]]:
    """The index of each box that shares pixels with `window`, and those pixels."""
    starts, ends = np.maximum(boxes[:, :2], window[:2]), np.minimum(boxes[:, 2:], window[2:])
    for index in np.flatnonzero((starts < ends).all(axis=1)).tolist():
        yield index, Window(*starts[index].tolist(), *ends[index].tolist())


def _read(plane: FilePlane, part: Window, tile: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The values and all the fill in `part` of the grid, from the plane that lies at `tile`."""
    with reading(plane.source):
        values, tagged = plane.read(*np.subtract(part, [*tile[:2]] * 2).tolist())
    return values, fill_of(values, tagged)


class _Tile(NamedTuple):
    path: Path
    crs: CRS
    transform: Affine
    size: tuple[int, int]
    time: str | None


def mosaics(paths: list[Path]) -> list[Path | Mosaic]:
    """`paths`, with each set of tiles that touch on one grid as a `Mosaic` in the place of its first.

    Tiles must agree in CRS, pixel size, bands and acquisition time. A file that is cut short, or cannot be opened,
    stays a path.
    """
    kinds: dict[Hashable, list[_Tile]] = defaultdict(list)
    for path in dict.fromkeys(path for path in paths if not is_product(path)):
        with suppress(RasterError), open_dataset(path) as file:
            place, time = Georeference.of(file), acquisition_time(file.tags())
            if place and isinstance(place.mapping, Affine) and not file.transform.is_degenerate:
                file.read(file.count, window=tuple((n - 1, n) for n in file.shape))  # the last pixel, unless cut short
                crs = next((tiles[0].crs for tiles in kinds.values() if tiles[0].crs == file.crs), file.crs)
                kind = (
                    crs,
                    time,
                    file.descriptions,
                    file.dtypes,
                    file.colorinterp,
                    file.units,
                    file.scales,
                    file.offsets,
                )
                kinds[kind].append(_Tile(path, crs, file.transform, (file.width, file.height), time))
    owners: dict[Path, Mosaic] = {}
    for tiles, boxes in (grid for kind in kinds.values() for grid in _grids(kind)):
        apart = _other_images([tile.path for tile in tiles], boxes)
        if apart:
            log.warning(
                "%s and %d more overlap but are not the same image, so each is searched alone",
                tiles[min(apart)].path, len(apart) - 1,
            )  # fmt: skip
        for group in _touching(boxes, set(range(len(tiles))) - apart):
            first, corner = tiles[group[0]], boxes[group, :2].min(axis=0)
            windows = tuple(Window(*box) for box in (boxes[group] - np.tile(corner, 2)).tolist())
            a, b, c, d, e, f = tuple(tiles[0].transform)[:6]
            transform = Affine(a, b, c + corner @ (a, b), d, e, f + corner @ (d, e))
            mosaic = Mosaic(tuple(tiles[index].path for index in group), windows, first.crs, transform, first.time)
            owners |= dict.fromkeys(mosaic.paths, mosaic)
    return [owners.get(path, path) for path in paths if path not in owners or path == owners[path].paths[0]]


def _grids(tiles: list[_Tile]) -> Iterator[tuple[list[_Tile], np.ndarray]]:
    """Each set of tiles whose pixels line up, with their [N, 4] windows on the grid of the first."""
    outlines = np.array([tile.size for tile in tiles])[:, None] * [[0, 0], [1, 0], [0, 1], [1, 1]]
    matrices = np.array([tuple(tile.transform) for tile in tiles]).reshape(-1, 3, 3).swapaxes(1, 2)
    corners = outlines @ matrices[:, :2] + matrices[:, 2:]
    left = np.arange(len(tiles))
    while left.size:
        found = corners[left] @ np.linalg.inv(matrices[left[0]])[:, :2]  # [N, 4, 2]
        expected = found[:, :1].round() + outlines[left]
        fits = np.abs(found - expected).max(axis=(1, 2)) <= MISALIGNMENT
        if fits.sum() > 1:
            yield [tiles[index] for index in left[fits]], expected[fits][:, [0, 3]].reshape(-1, 4).astype(int)
        left = left[1:][~fits[1:]]


def _other_images(paths: list[Path], boxes: np.ndarray) -> set[int]:
    """The tiles that have the same footprint as another, or that differ from another where they overlap."""
    counts = Counter(map(tuple, boxes.tolist()))
    apart = {index for index, box in enumerate(boxes.tolist()) if counts[tuple(box)] > 1}
    with rasterio.Env(**GDAL_OPTIONS), closing(Tiles(paths)) as tiles:
        for a in sorted(set(range(len(paths))) - apart):
            for b, shared in _overlaps(boxes[:a], boxes[a].tolist()):
                if counts[tuple(boxes[b])] == 1 and not {a, b} <= apart and _differ(tiles, boxes, (a, b), shared):
                    apart |= {a, b}
    return apart


def _differ(tiles: Tiles, boxes: np.ndarray, pair: tuple[int, int], shared: Window) -> bool:
    """Whether two tiles hold different speckle: pixels that differ between them about as much as neighbours do."""
    try:
        for band in tiles[pair[0]].indexes:
            for patch in cut(shared, SAMPLE):
                (a, a_fill), (b, b_fill) = (_read(tiles.plane(i, band), patch, boxes[i]) for i in pair)
                a, b = (values[~(a_fill | b_fill)].astype(complex) for values in (a, b))
                if a.size > 1 and np.abs(a - b).mean() > 0.3 * np.abs(np.diff(a)).mean() + 1e-6 * np.abs(a).mean():
                    return True
                if a.size > 1 and a.any():
                    break
    except RasterError:
        return True  # searched alone, the damaged one fails by name
    return False


def _touching(boxes: np.ndarray, left: set[int]) -> Iterator[list[int]]:
    """Each set of two or more boxes that are connected by edges or corners."""
    while left:
        group = [left.pop()]
        for index in group:
            near = left.intersection(other for other, _ in _overlaps(boxes, (boxes[index] + [-1, -1, 1, 1]).tolist()))
            left -= near
            group.extend(near)
        if len(group) > 1:
            yield sorted(group)
