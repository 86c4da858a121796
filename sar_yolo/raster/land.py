"""Says where a map puts land: the bundled one of the world, or a user's polygons."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.io import DatasetReader
from rasterio.transform import rowcol

from sar_yolo.catalog import DATA
from sar_yolo.raster.geolocation import metres_per_degree, wrap
from sar_yolo.raster.polygons import read_polygons

NEAR = 2000  # metres
BLOCK = 256  # places in the same square of this many cells share one read


@dataclass(frozen=True)
class LandMap:
    """The world in cells of 15 arcseconds. A cell that touches land is land, and so are lakes and rivers."""

    path: Path = DATA / "land.tif"

    def covers(self, lonlat: np.ndarray) -> np.ndarray:
        """[N] whether each of [N, 2] places is on land."""
        return self._within(lonlat, 0)

    def is_near(self, lonlat: np.ndarray) -> np.ndarray:
        """[N] whether each of [N, 2] places is on land, or within about 2 km of it."""
        return self._within(lonlat, NEAR)

    def _within(self, lonlat: np.ndarray, metres: float) -> np.ndarray:
        found = np.zeros(len(lonlat), bool)
        if not len(lonlat):
            return found
        with rasterio.open(self.path) as dataset:
            cells = np.column_stack(rowcol(dataset.transform, *lonlat.T)[::-1])
            sides = _degree(lonlat) * dataset.res
            blocks = np.unique(cells // BLOCK, axis=0, return_inverse=True)[1]
            for block in range(blocks.max() + 1):
                members = np.flatnonzero(blocks == block)
                reach = (metres // sides[members].min(axis=0)).astype(int)
                corner = cells[members].min(axis=0) - reach
                land = _read(dataset, corner, cells[members].max(axis=0) + reach + 1)
                # Land in a row's span, from running totals, so that the cost does not grow towards the poles.
                totals = np.pad(land, ((0, 0), (1, 0))).cumsum(axis=1)
                (col, row), (wide, tall) = (cells[members] - corner).T, sides[members].T
                down = np.arange(-reach[1], reach[1] + 1)[:, None]
                span = (np.sqrt((metres**2 - (down * tall) ** 2).clip(0)) // wide).astype(int)
                found[members] = (totals[row + down, col + span + 1] > totals[row + down, col - span]).any(axis=0)
        return found


class LandPolygons:
    """A user's WGS 84 polygons. Their holes are water like any other."""

    def __init__(self, polygons: shapely.Geometry) -> None:
        self._index = shapely.STRtree(shapely.get_parts(polygons))

    def covers(self, lonlat: np.ndarray) -> np.ndarray:
        """[N] whether each of [N, 2] places is on land."""
        return self._meets(shapely.points(wrap(lonlat[:, 0]), lonlat[:, 1]))

    def is_near(self, lonlat: np.ndarray) -> np.ndarray:
        """[N] whether each of [N, 2] places is on land, or within about 2 km of it."""
        turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circles = np.column_stack([np.cos(turn), np.sin(turn)]) * (NEAR / _degree(lonlat))[:, None]
        circles += np.column_stack([wrap(lonlat[:, 0]), lonlat[:, 1]])[:, None]
        found = self._meets(shapely.polygons(circles))
        over = circles[past := (np.abs(circles[..., 0]) > 180).any(axis=1)]
        found[past] |= self._meets(shapely.polygons(over - np.sign(over) * (360, 0)))
        return found

    def _meets(self, shapes: np.ndarray) -> np.ndarray:
        shape, part = self._index.query(shapes)
        parts = self._index.geometries[part]
        shapely.prepare(parts)  # `query` would prepare the small shapes, and walk a whole continent for each
        return np.isin(np.arange(len(shapes)), shape[shapely.intersects(parts, shapes[shape])])


Land = LandMap | LandPolygons


def load_land(choice: str | Path) -> Land | None:
    """The bundled map for `auto`, None for `none`, and else the polygons in that file. It can be pickled."""
    if choice == "none":
        return None
    return LandMap() if choice == "auto" else LandPolygons(read_polygons(choice))


def _degree(lonlat: np.ndarray) -> np.ndarray:
    """[N, 2] metres in a degree, kept from vanishing at the poles."""
    return metres_per_degree(lonlat[:, 1].clip(-89, 89))


def _read(dataset: DatasetReader, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The cells from (column, row) `start` up to `end`. Columns go on round the world, and rows stop at the poles."""
    rows = np.arange(start[1], end[1]).clip(0, dataset.height - 1)
    cols = np.arange(start[0], end[0]) % dataset.width
    runs = np.split(cols, np.flatnonzero(np.diff(cols) < 0) + 1)
    strips = [dataset.read(1, window=((rows[0], rows[-1] + 1), (run[0], run[-1] + 1))) for run in runs]
    return np.hstack(strips)[rows - rows[0]]
