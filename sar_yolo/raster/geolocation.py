"""Maps pixel positions to longitude and latitude, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import rasterio
from affine import Affine
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.transform import AffineTransformer, GCPTransformer

from sar_yolo.errors import RasterError

WGS84 = "EPSG:4326"
EQUATORIAL_RADIUS = 6378137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3
MAX_POINTS = 5000  # the spline takes the square of their number in memory, and the cube in time


def wrap(longitude: np.ndarray, around: float | np.ndarray = 0.0) -> np.ndarray:
    """The same longitudes, within 180° of `around`."""
    return (longitude - around + 180) % 360 - 180 + around


def metres_per_degree(latitude: np.ndarray) -> np.ndarray:
    """[..., 2] lengths of a degree of longitude and of latitude on the WGS 84 ellipsoid."""
    squeeze = 1 - ECCENTRICITY_SQUARED * np.sin(np.radians(latitude)) ** 2
    radii = np.stack([np.cos(np.radians(latitude)), (1 - ECCENTRICITY_SQUARED) / squeeze], axis=-1)
    return np.radians(radii * (EQUATORIAL_RADIUS / np.sqrt(squeeze))[..., None])


@dataclass(frozen=True)
class Georeference:
    """A geotransform, or ground control points joined by a thin-plate spline."""

    source: str
    crs: CRS
    mapping: Affine | list[GroundControlPoint]
    centre: tuple[float, float] = (0, 0)
    """The pixel position that `pixels` stays near on a map that repeats every 360°."""

    @classmethod
    def of(cls, dataset: DatasetReader) -> "Georeference | None":
        """None unless the file says where on the Earth it is."""
        points, points_crs = dataset.gcps
        if _is_on_earth(dataset.crs) and not dataset.transform.is_identity:
            return cls(dataset.name, dataset.crs, dataset.transform, (dataset.width / 2, dataset.height / 2))
        return cls.through(dataset.name, points_crs, points) if _is_on_earth(points_crs) and len(points) >= 3 else None

    @classmethod
    def through(cls, source: str, crs: CRS, points: list[GroundControlPoint]) -> "Georeference":
        """A spline through `points`. Degrees jump at 180° and bend near a pole, so it is drawn on a local map."""
        if len(points) > MAX_POINTS:
            raise RasterError(f"{source}: its {len(points):,} control points are past the limit of {MAX_POINTS:,}")
        pixels = np.array([(p.col, p.row) for p in points])
        if not np.isfinite(pixels).all() or np.linalg.matrix_rank(pixels - pixels[0]) < 2:
            raise RasterError(f"{source}: its georeferencing is unusable: the control points span no area")
        if not crs.is_geographic:
            return cls(source, crs, points)
        with _reporting(source):
            lon, lat = warp.transform(crs, WGS84, [p.x for p in points], [p.y for p in points])
            if not (np.isfinite([lon, lat]).all() and np.abs(lat).max() <= 90):
                raise RasterError(f"{source}: its coordinates lie outside its coordinate system")
            middle = np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()
            local = CRS.from_dict(proj="aeqd", lon_0=lon[middle], lat_0=lat[middle], datum="WGS84")
            places = zip(points, *warp.transform(WGS84, local, lon, lat), strict=True)
        return cls(source, local, [GroundControlPoint(p.row, p.col, x, y) for p, x, y in places])

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """[..., 2] pixel positions, from the top left corner of the first pixel, as WGS 84 longitude and latitude."""
        if not xy.size:
            return np.empty(xy.shape)
        cols, rows = xy.reshape(-1, 2).astype(float).T
        with _reporting(self.source):
            lon, lat = np.array(warp.transform(self.crs, WGS84, *self._transformer.xy(rows, cols, offset="ul")))
        if not (np.isfinite(lon).all() and (np.abs(lat) <= 90).all()):
            raise RasterError(f"{self.source}: its coordinates lie outside its coordinate system")
        return np.stack([wrap(lon), lat], axis=-1).reshape(xy.shape)

    def pixels(self, lonlat: np.ndarray) -> np.ndarray:
        """The inverse of `locate`. It means little for places thousands of kilometres from the raster."""
        if not lonlat.size:
            return np.empty(lonlat.shape)
        with _reporting(self.source):
            x, y = np.array(warp.transform(WGS84, self.crs, *lonlat.reshape(-1, 2).astype(float).T))
            if degree := self._degree:
                x = wrap(x / degree, self._transformer.xy(*self.centre[::-1], offset="ul")[0] / degree) * degree
            rows, cols = self._transformer.rowcol(x, y, op=np.positive)
        return np.stack([cols, rows], axis=-1).reshape(lonlat.shape)

    def metres(self, xy: np.ndarray) -> np.ndarray:
        """[N, 2, 2] matrices whose columns are the true (east, north) metres of a step in x and in y at [N, 2] `xy`."""
        before, after = self.locate(xy[:, None] + np.multiply.outer([-0.5, 0.5], np.eye(2))[:, None])
        return (wrap(after - before) * metres_per_degree((before + after)[..., 1] / 2)).swapaxes(1, 2)

    @cached_property
    def _transformer(self) -> AffineTransformer | GCPTransformer:
        mapping = self.mapping
        return GCPTransformer(mapping, tps=True) if isinstance(mapping, list) else AffineTransformer(mapping)

    @cached_property
    def _degree(self) -> float | None:
        """How far x goes in a degree of longitude, on a map that repeats."""
        if self.crs.is_geographic:
            return float(np.radians(1) / self.crs.units_factor[1])
        if (terms := self.crs.to_dict()).get("proj") not in {"merc", "eqc"}:
            return None
        return float(np.ptp(warp.transform(WGS84, self.crs, np.add([0, 1], terms.get("lon_0", 0)), [0, 0])[0]))

    def __reduce__(self) -> tuple[Any, ...]:  # GDAL's spline cannot be pickled
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


@contextmanager
def _reporting(source: str) -> Iterator[None]:
    try:
        with rasterio.env.env_ctx_if_needed():
            yield
    except CPLE_BaseError as error:
        raise RasterError(f"{source}: its georeferencing is unusable: {error}") from error


def _is_on_earth(crs: CRS | None) -> bool:
    return crs is not None and (crs.is_geographic or crs.is_projected)
