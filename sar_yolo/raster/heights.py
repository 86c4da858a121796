"""Moves a radar image's geolocation grid from the terrain that it stands on down to the sea."""

import numpy as np
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from sar_yolo.raster.geolocation import WGS84, Georeference
from sar_yolo.raster.land import LandMap

PROBES = 64  # along each side of a scene, in the search for sea


def at_water_level(source: str, grid: list[list[float]], spacing: float) -> Georeference:
    """A spline that is right for ships, from rows of (x, y, longitude, latitude, height, incidence in degrees).

    Range grows with x, by `spacing` metres a pixel. Height brings a point nearer to the radar, so the sea under a
    grid point is imaged height / tan(incidence) farther out than the point itself. A scene with no sea
    keeps its heights, which are the best guess at those of its lakes and rivers.
    """
    if len(grid) < 3 or not np.isfinite(grid).all():
        raise ValueError(f"{len(grid)} points" if len(grid) < 3 else "a value is not finite")
    x, y, lon, lat, height, incidence = np.array(grid).T
    if not (spacing > 0 and ((incidence > 0) & (incidence < 90)).all()):
        raise ValueError("the incidence or the pixel spacing is out of range")

    def spline(cols: np.ndarray) -> Georeference:
        return Georeference.through(source, CRS.from_string(WGS84), list(map(GroundControlPoint, y, cols, lon, lat)))

    if np.abs(height).min() > 1:  # Sentinel-1 puts the grid points that fall on the sea at 0
        probes = np.stack(np.meshgrid(*(np.linspace(v.min(), v.max(), PROBES) for v in (x, y))), axis=-1)
        as_given = spline(x)
        if LandMap().covers(as_given.locate(probes.reshape(-1, 2))).all():
            return as_given
    return spline(x + height / np.tan(np.radians(incidence)) / spacing)
