import pickle

import numpy as np
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod, Transformer
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from support import write_raster

from sar_yolo.errors import RasterError
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.opening import open_dataset

GEOD = Geod(ellps="WGS84")


def place_of(path):
    with open_dataset(path) as dataset:
        return Georeference.of(dataset)


@given(st.floats(0, 5000), st.floats(0, 5000), st.floats(0, 360))
def test_a_geotransform_agrees_with_pyproj(x, y, turn):
    transform = Affine.translation(500_000, 5_700_000) @ Affine.rotation(turn) @ Affine.scale(10, -10)
    expected = Transformer.from_crs(32631, 4326, always_xy=True).transform(*(transform @ (x, y)))
    found = Georeference("a", CRS.from_epsg(32631), transform).locate(np.array([x, y]))
    assert found == pytest.approx(expected, abs=1e-8)


def test_control_points_across_the_antimeridian(tmp_path):
    longitudes = {0: 179.9, 50: -180.0, 100: -179.9}
    gcps = [GroundControlPoint(row, col, lon, 10 - row / 1000) for row in (0, 100) for col, lon in longitudes.items()]
    place = place_of(write_raster(tmp_path / "a.tif", np.ones((100, 100), np.uint8), gcps=gcps, crs="EPSG:4326"))
    assert place.locate(np.array([[25, 50], [75, 50]])) == pytest.approx(np.array([[179.95, 9.95], [-179.95, 9.95]]))


@pytest.mark.parametrize("profile", [{}, {"crs": "EPSG:4326"}, {"transform": Affine.scale(10, -10)}])
def test_half_a_georeference_is_none(tmp_path, profile):
    assert place_of(write_raster(tmp_path / "a.tif", np.ones((9, 9), np.uint8), **profile)) is None


@pytest.mark.parametrize("name", ["s1_hatteras_gcps.tif", "s1_kerala_gcps_zero_border.tif"])
def test_real_control_points_are_met(real_data, name):
    with rasterio.open(real_data / "rasters" / name) as dataset:
        points = np.array([(p.col, p.row, p.x, p.y) for p in dataset.gcps[0]])
    found = place_of(real_data / "rasters" / name).locate(points[:, :2])
    assert GEOD.inv(*found.T, *points[:, 2:].T)[2].max() < 1


@pytest.mark.parametrize("name", ["s1_hatteras_gcps.tif", "s1_kerala_gcps_zero_border.tif"])
def test_real_control_points_left_out_are_near(real_data, name):
    with rasterio.open(real_data / "rasters" / name) as dataset:
        points, crs = dataset.gcps
    inner = [points[21 * row + col] for row in range(1, 9, 2) for col in range(2, 20, 4)]
    errors = []
    for point in inner:
        place = Georeference.through(name, crs, [other for other in points if other is not point])
        errors.append(GEOD.inv(*place.locate(np.array([point.col, point.row])), point.x, point.y)[2])
    assert np.median(errors) < 10
    assert max(errors) < 30


def test_the_capella_ship_is_in_one_place_in_both_files(real_data):
    to_utm = Transformer.from_crs(4326, 32631, always_xy=True).transform
    for name, xy in (("capella_rotated_complex.tif", (124, 173)), ("capella_4band_db_nan.tif", (82, 131))):
        found = place_of(real_data / "rasters" / name).locate(np.array(xy))
        assert to_utm(*found) == pytest.approx((592687, 5749513), abs=3)


@pytest.mark.parametrize("name", ["s1_anchorage_dn.tif", "s1_azores_slc.tif"])
def test_real_files_without_a_crs_are_nowhere(real_data, name):
    assert place_of(real_data / "rasters" / name) is None


def swath(lon, lat):
    """Control points of 50 m pixels on a slanted grid, and the true place of any pixel."""
    to_degrees = Transformer.from_crs(f"+proj=stere +lon_0={lon} +lat_0={lat} +datum=WGS84", 4326, always_xy=True)
    grid = Affine.rotation(12) @ Affine.scale(50) @ Affine.translation(-2500, -2500)

    def truth(x, y):
        return to_degrees.transform(*(grid @ (x, y)))

    steps = range(0, 5001, 500)
    points = [GroundControlPoint(y, x, *truth(x, y)) for y in steps for x in steps]
    return Georeference.through("a", CRS.from_epsg(4326), points), truth


def placed(epsg, *transform):
    return Georeference("a", CRS.from_epsg(epsg), Affine(*transform), (2500, 2500))


PLACES = {
    "turned UTM": placed(32631, 8, 6, 700_000, 6, -8, 7_700_000),
    "degrees at 60 N": placed(4326, 1e-4, 0, 5, 0, -1e-4, 60),
    "degrees across 180": placed(4326, 1e-4, 0, 179.8, 0, -1e-4, -17),
    "the globe from 0 to 360": placed(4326, 0.0719, 0, 0.1, 0, -1e-4, 10),
    "Web Mercator": placed(3857, 10, 0, 500_000, 0, -10, 8_400_000),
    "Web Mercator across 180": placed(3857, 10, 0, 20_030_000, 0, -10, 8_400_000),
    "US feet": placed(2263, 30, 0, 1_000_000, 0, -30, 200_000),
    "control points": swath(4, 52)[0],
    "control points across 180": swath(180, 65)[0],
}


@pytest.mark.parametrize("name", PLACES)
@given(x=st.floats(0, 5000), y=st.floats(0, 5000))
def test_pixels_undoes_locate(name, x, y):
    lonlat = PLACES[name].locate(np.array([x, y]))
    assert abs(lonlat[0]) <= 180
    assert PLACES[name].pixels(lonlat) == pytest.approx((x, y), abs=1e-3)


@pytest.mark.parametrize("name", PLACES)
def test_a_pixel_step_in_metres_agrees_with_a_geodesic(name):
    place, xy = PLACES[name], np.random.default_rng(0).uniform(0, 5000, (20, 2))
    for axis, step in enumerate(np.eye(2) / 100):
        azimuth, _, length = GEOD.inv(*place.locate(xy).T, *place.locate(xy + step).T)
        expected = 100 * length * [np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]
        np.testing.assert_allclose(place.metres(xy)[:, :, axis], expected.T, atol=1e-5 * 100 * length.max())


@pytest.mark.parametrize("centre", [(4, 52), (180, 65), (30, 86), (0, 89.5)])
def test_control_points_hold_between_them_up_to_the_pole(centre):
    place, truth = swath(*centre)
    xy = np.random.default_rng(0).uniform(0, 5000, (100, 2))
    found = pickle.loads(pickle.dumps(place)).locate(xy)
    assert GEOD.inv(*found.T, *truth(*xy.T))[2].max() < 1


def test_no_positions_give_no_results():
    place, none = PLACES["control points"], np.empty((0, 2))
    assert (place.locate(none).shape, place.pixels(none).shape, place.metres(none).shape) == ((0, 2), (0, 2), (0, 2, 2))


@pytest.mark.parametrize(
    "points",
    [[(0, 0, 4, 52), (1, 1, 5, 53), (2, 2, 6, 54)], [(0, 0, 4, 52)] * 3, [(0, 0, 4, 92), (0, 9, 5, 52), (9, 0, 4, 53)]],
    ids=["on a line", "in one place", "past the pole"],
)
def test_control_points_that_span_no_area_are_refused(tmp_path, points):
    gcps = [GroundControlPoint(*point) for point in points]
    path = write_raster(tmp_path / "a.tif", np.ones((9, 9), np.uint8), gcps=gcps, crs="EPSG:4326")
    with pytest.raises(RasterError, match=r"a\.tif: its (georeferencing is unusable|coordinates lie outside)"):
        place_of(path).locate(np.array([5, 1]))
