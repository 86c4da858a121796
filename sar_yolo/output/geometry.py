"""Outlines as RFC 7946 wants them: anticlockwise, and cut where they cross 180°."""

import json
from typing import Any

import numpy as np
import shapely

from sar_yolo.errors import RasterError
from sar_yolo.raster.geolocation import Georeference, wrap
from sar_yolo.raster.polygons import enclosed, polygons_in

STEPS = 64  # points that are located along a footprint's longer side


def box_geometry(corners: np.ndarray) -> dict[str, Any]:
    """A GeoJSON geometry from [4, 2] longitudes and latitudes in order round the box."""
    ring = np.column_stack([wrap(corners[:, 0], corners[:, 0].max()), corners[:, 1]])  # runs east past 180°
    if ring[:, 0].max() <= 180:
        return {"type": "Polygon", "coordinates": [_closed(ring)]}
    outline = shapely.Polygon(ring)
    halves = ((shapely.clip_by_rect(outline, west, -91, west + 180, 91), turn) for west, turn in ((0, 0), (180, 360)))
    rings = [shapely.get_coordinates(half)[:-1] - (turn, 0) for half, turn in halves if not half.is_empty]
    return {"type": "MultiPolygon", "coordinates": [[_closed(part)] for part in rings]}


def _closed(ring: np.ndarray) -> list[list[float]]:
    (ax, ay), (bx, by) = ring[1] - ring[0], ring[2] - ring[0]  # the ring is convex, so one turn tells its sense
    points = ring[:: 1 if ax * by > ay * bx else -1].round(7).tolist()
    return [*points, points[0]]


def polygons(area: shapely.Geometry) -> dict[str, Any]:
    """The polygons in `area` as a GeoJSON geometry. With none, an empty MultiPolygon."""
    parts = list(polygons_in(area))
    whole = parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts)
    return json.loads(shapely.to_geojson(shapely.orient_polygons(whole)))


def footprint(area: shapely.Geometry, place: Georeference | None) -> dict[str, Any] | None:
    """An `area` in pixels as a GeoJSON geometry in WGS 84, good to about a pixel. None if it is not on the map."""
    if place is None:
        return None
    if not (parts := list(polygons_in(area))):
        return polygons(area)
    x0, y0, x1, y1 = area.bounds
    rings, owners = shapely.get_rings(shapely.segmentize(parts, max(x1 - x0, y1 - y0) / STEPS), return_index=True)
    try:
        points = place.locate(shapely.get_coordinates(rings))
    except RasterError:  # a raster's corners can lie off the globe though its ships do not
        return None
    inside = np.array(
        [enclosed(ring, 180) for ring in np.split(points, shapely.get_num_coordinates(rings).cumsum()[:-1])]
    )
    by_part = np.split(inside, np.flatnonzero(np.diff(owners)) + 1)
    whole = shapely.union_all([shapely.difference(shell, shapely.union_all(holes)) for shell, *holes in by_part])
    pixel = (whole.area / area.area * np.cos(np.radians(np.abs(points[:, 1]).max()))) ** 0.5  # in degrees of latitude
    return polygons(shapely.transform(shapely.simplify(whole, pixel / 4), lambda xy: xy.round(7)))
