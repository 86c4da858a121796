"""Copies roaring-landmask's GSHHG bitmap, cell for cell, into a GeoTIFF that can be read by the window.

pip install roaring-landmask==0.11.0
python tools/build_land_map.py data/land.tif
"""

import sys

import numpy as np
import rasterio
from affine import Affine
from roaring_landmask import LandmaskProvider, RoaringMask

PER_DEGREE = 240  # cells of 15 arcseconds, centred on its multiples
TILE = 1024
CREDIT = (
    "Derived from GSHHG (Wessel and Smith, J. Geophys. Res. 101, 8741-8743, 1996; LGPL-3.0-or-later), "
    "as rasterised by roaring-landmask 0.11.0 (Gaute Hope; MIT)"
)


def main(path: str) -> None:
    mask = RoaringMask.new(LandmaskProvider.Gshhg)
    lon = np.arange(-180 * PER_DEGREE, 180 * PER_DEGREE) / PER_DEGREE
    lat = np.arange(-90 * PER_DEGREE, 90 * PER_DEGREE)[::-1] / PER_DEGREE
    side = 1 / PER_DEGREE
    place = {"crs": "EPSG:4326", "transform": Affine(side, 0, lon[0] - side / 2, 0, -side, lat[0] + side / 2)}
    storage = {"nbits": 1, "compress": "CCITTFAX4", "tiled": True, "blockxsize": TILE, "blockysize": TILE}
    with rasterio.open(path, "w", "GTiff", len(lon), len(lat), 1, dtype="uint8", **place, **storage) as dataset:
        dataset.update_tags(
            TIFFTAG_IMAGEDESCRIPTION="1 where a cell touches land, lakes and rivers included; 0 in the sea",
            TIFFTAG_COPYRIGHT=CREDIT,
        )
        for top in range(0, len(lat), TILE):
            rows = np.array([mask.contains_many(lon, np.full_like(lon, y)) for y in lat[top : top + TILE]])
            dataset.write(rows.view(np.uint8), 1, window=((top, top + len(rows)), (0, len(lon))))


if __name__ == "__main__":
    main(*sys.argv[1:])
