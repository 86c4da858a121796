import cv2
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

from sar_yolo.card import Scaling
from sar_yolo.inference.shore import judge_shore, may_be_afloat
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.land import LandMap, LandPolygons
from sar_yolo.raster.planes import ArrayPlane
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Scene, open_scene

LAKE_ERIE, ROTTERDAM, ATLANTIC = (-81.2, 42.2), (4.44, 51.89), (-30, 30)
BOX = np.array([[62.0, 66, 78, 73]])


def placed(amplitude, place):
    """A scene with pixels of 0.0001°, from `place` to the south-east."""
    georeference = Georeference("a", CRS.from_epsg(4326), Affine(1e-4, 0, place[0], 0, -1e-4, place[1]))
    return Scene(ArrayPlane(amplitude[None], None), Scaling(), Unit.AMPLITUDE, georeference)


def landscape(water, echo, seed=0, looks=4.4):
    """Fields three times as bright as the water in the rows `water`, and a target `echo` times as bright, in `BOX`."""
    rng = np.random.default_rng(seed)
    sigma = 3 * np.exp(0.3 * cv2.resize(rng.standard_normal((20, 20)), (140, 140)))
    sigma[water] = 1
    sigma[68:71, 64:76] = echo
    return (sigma * np.sqrt(rng.gamma(looks, 1 / looks, sigma.shape))).astype(np.float32)


@given(
    st.sampled_from([(0, 140), (0, 71), (56, 72)]), st.floats(4, 100), st.integers(0, 999), st.sampled_from([1, 4.4])
)
def test_a_ship_on_a_lake_at_a_quay_or_in_a_canal_is_kept_at_any_gain(water, echo, seed, looks):
    scene = placed(landscape(slice(*water), echo, seed, looks) * 10.0 ** (seed % 9 - 4), ROTTERDAM)
    assert np.array(judge_shore(scene, BOX, LandMap())).tolist() == [[True], [True]]


def test_a_barn_is_dropped_only_where_the_map_agrees():
    fields = [landscape(slice(0), 7, seed) for seed in range(20)]
    assert sum(judge_shore(placed(each, ROTTERDAM), BOX, LandMap()).keep[0] for each in fields) <= 2
    at_sea = placed(fields[0], ATLANTIC)
    at_sea.amplitude = None  # and no pixel is read
    assert np.array(judge_shore(at_sea, BOX, LandMap())).tolist() == [[False], [True]]


def test_too_few_pixels_prove_nothing():
    walled = np.full((140, 140), np.nan, np.float32)
    assert may_be_afloat(placed(walled, ROTTERDAM), BOX[0])
    walled[62:78, 60:80] = landscape(slice(0), 10)[62:78, 60:80]
    assert may_be_afloat(placed(walled, ROTTERDAM), BOX[0])
    assert may_be_afloat(placed(walled[69:70], ROTTERDAM), np.array([62.0, 0, 78, 1]))


def test_a_users_polygons_overrule_the_pixels():
    # Land up to column 100, in two polygons that meet at column 50.
    land = LandPolygons(shapely.GeometryCollection([shapely.box(-1, -1, 0.005, 1), shapely.box(0.005, -1, 0.01, 1)]))
    boxes = np.array([(x, 60, x + 20, 70) for x in (400, 40, 80.5, 85, 110, 260)], float)
    scene = placed(np.ones((140, 500), np.float32), (0, 0))
    shore = judge_shore(scene, boxes, land)
    assert shore.keep.tolist() == [True, False, False, True, True, True]
    assert shore.near_shore.tolist() == [False, True, True, True, True, True]
    for each in (land, LandMap()):
        assert np.shape(judge_shore(scene, boxes[:0], each)) == (2, 0)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("place", [LAKE_ERIE, ROTTERDAM])
def test_the_anchorage_on_mapped_land_keeps_its_ships(real_data, place):
    with rasterio.open(real_data / "rasters/s1_anchorage_dn.tif") as dataset:
        scene = placed(dataset.read(1), place)
    centres = np.loadtxt(real_data / "rasters/s1_anchorage_ships.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    shore = judge_shore(scene, np.hstack([centres - 12, centres + 12]), LandMap())
    assert (shore.keep.sum(), shore.near_shore.sum()) == (16, 16)


def test_capellas_moored_ship_is_kept(real_data):
    with open_scene(real_data / "rasters/capella_rotated_complex.tif", Scaling()) as scene:
        box = np.array([[95.0, 163, 153, 184]])
        assert LandMap().covers(scene.georeference.locate(box[:, :2]))
        assert judge_shore(scene, box, LandMap()).keep


def test_hrsids_labelled_ships_are_kept(real_data):
    for image in sorted((real_data / "hrsid/images/train").iterdir())[::4]:
        scene = Scene(ArrayPlane(cv2.imread(str(image), cv2.IMREAD_GRAYSCALE)[None], None), Scaling())
        for label in 800 * np.loadtxt(real_data / f"hrsid/labels/train/{image.stem}.txt", ndmin=2)[:, 1:]:
            assert may_be_afloat(scene, np.hstack([label[:2] - label[2:] / 2, label[:2] + label[2:] / 2])), image
