import pickle

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import example, given
from hypothesis import strategies as st
from pyproj import Geod
from support import write_raster

from sar_yolo.errors import SarYoloError
from sar_yolo.raster.land import LandMap, LandPolygons, load_land

GEOD = Geod(ellps="WGS84")
PLACES = {  # longitude, latitude, on land, near it
    "Madrid": (-3.7, 40.42, True, True),
    "Lake Erie": (-81.2, 42.2, True, True),
    "Rotterdam's Waalhaven": (4.44, 51.89, True, True),
    "Wrangel Island, east of 180°": (-179.999, 71.2, True, True),
    "Wrangel Island, on 180°": (180, 71.2, True, True),
    "the South Pole": (0, -90, True, True),
    "1 km off Nazaré": (-9.098, 39.604, False, True),
    "8 km off Nazaré": (-9.18, 39.604, False, False),
    "the Pacific, on 180°": (-180, 10, False, False),
    "the North Pole": (0, 90, False, False),
}


def test_the_bundled_map_knows_the_world():
    land = pickle.loads(pickle.dumps(load_land("auto")))
    lonlat = np.array([place[:2] for place in PLACES.values()])
    found = zip(PLACES, land.covers(lonlat), land.is_near(lonlat), strict=True)
    assert {name: (on, near) for name, on, near in found} == {name: place[2:] for name, place in PLACES.items()}


def test_the_bundled_map_is_small_and_credited():
    assert LandMap().path.stat().st_size < 2.5e6
    with rasterio.open(LandMap().path) as dataset:
        assert "GSHHG" in dataset.tags()["TIFFTAG_COPYRIGHT"]


@pytest.fixture(scope="module")
def islets(tmp_path_factory):
    """For each latitude, one cell of land just west of 180°, as a map and as a polygon."""
    cells, side, lands = np.zeros((32, 86400), np.uint8), 1 / 240, {}
    cells[16, -1] = 1
    for lat in (0, -45, 78):
        grid = Affine(side, 0, -180, 0, -side, lat + 16.5 * side)
        path = write_raster(tmp_path_factory.mktemp("map") / "a.tif", cells, crs="EPSG:4326", transform=grid)
        lands[lat] = LandMap(path), LandPolygons(shapely.Point(180 - side / 2, lat).buffer(1e-4))
    return lands


@given(st.sampled_from([0, -45, 78]), st.floats(0, 360))
@example(78, 90)
def test_near_is_a_true_distance_also_across_180(islets, lat, bearing):
    lonlat = np.array([GEOD.fwd(180 - 1 / 480, lat, bearing, metres)[:2] for metres in (0, 700, 1650, 2350)])
    for land in islets[lat]:
        assert land.covers(lonlat).tolist() == [True, False, False, False]
        assert land.is_near(lonlat).tolist() == [True, True, True, False]


def test_a_users_polygons_with_a_lake(tmp_path):
    (tmp_path / "land.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)))
    land = pickle.loads(pickle.dumps(load_land(str(tmp_path / "land.geojson"))))
    lonlat = np.array([(0.5, 0.5), (1.01, 1.5), (1.5, 1.5)])
    assert land.covers(lonlat).tolist() == [True, False, False]
    assert land.is_near(lonlat).tolist() == [True, True, False]
    for each in (land, LandMap()):
        assert each.covers(lonlat[:0]).shape == each.is_near(lonlat[:0]).shape == (0,)


def test_none_and_a_missing_file():
    assert load_land("none") is None
    with pytest.raises(SarYoloError, match="atuo: no such file"):
        load_land("atuo")
