"""A simulated sea to put anywhere on the map, and readers of what `predict` writes."""

import json
from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from pyproj import Transformer
from support import put, write_raster

from sar_yolo.raster.simulation import CRS, TRANSFORM, simulate

SEA = simulate(200, 300, 4, land=0)
PIXELS = SEA.amplitude.clip(1, 65534).astype(np.uint16)
CFAR = ("--weights", "cfar")


def write_scene(path, pixels=PIXELS, corner=(0, 0), **place):
    place = {"crs": CRS, "transform": TRANSFORM @ Affine.translation(*corner)} | place
    return write_raster(Path(path), pixels, **place)


def write_box(path, pixels, crs=4326):
    """A GeoJSON file with the box of `pixels` on the simulated grid, in `crs`."""
    to_crs = Transformer.from_crs(CRS, crs, always_xy=True)
    ring = [to_crs.transform(*TRANSFORM @ xy) for xy in shapely.box(*pixels).exterior.coords]
    feature = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    named = {} if crs == 4326 else {"crs": {"type": "name", "properties": {"name": f"EPSG:{crs}"}}}
    put(Path(path), json.dumps({"type": "FeatureCollection", "features": [feature], **named}))
    return path


def properties(path):
    return [feature["properties"] for feature in json.loads(Path(path).read_text())["features"]]


def record(path):
    return json.loads(Path(path).read_text())["sar_yolo"]
