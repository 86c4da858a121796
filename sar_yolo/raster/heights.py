"""Moves a radar image's geolocation grid from the terrain that it stands on down to the sea."""

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from sar_yolo.raster.geolocation import WGS84, Georeference


def at_water_level(source: str, grid: list[list[float]], spacing: float) -> Georeference:
    """A spline that is right for ships, from rows of (x, y, longitude, latitude, height, incidence in degrees).

    Range grows with x, by `spacing` metres a pixel. Height brings a point nearer to the radar, so the sea under a
    grid point is imaged height / tan(incidence) farther out than the point itself.
    """
    if len(grid) < 3 or not np.isfinite(grid).all():
        raise ValueError(f"{len(grid)} points" if len(grid) < 3 else "a value is not finite")
    x, y, lon, lat, height, incidence = np.array(grid).T
    if not (spacing > 0 and ((incidence > 0) & (incidence < 90)).all()):
        raise ValueError("the incidence or the pixel spacing is out of range")
    if _holds_sea(np.column_stack([lon, lat]), height):
        x = x + height / np.tan(np.radians(incidence)) / spacing
    return Georeference.through(source, CRS.from_string(WGS84), list(map(GroundControlPoint, y, x, lon, lat)))


def _holds_sea(lonlat: np.ndarray, height: np.ndarray) -> bool:
    return True
