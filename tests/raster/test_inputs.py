"""Rasters as users bring them, through `detect` and the bundled model."""

import json

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Geod, Transformer
from rasterio.control import GroundControlPoint
from shapely.geometry import shape
from support import centres, match, put, write_raster

from sar_yolo import detect
from sar_yolo.raster.simulation import simulate

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SEA = simulate(256, 320, 4, land=0)
DN, DB = SEA.amplitude.round().astype(np.uint16), 20 * np.log10(SEA.amplitude) - 55
SHIPS = centres(SEA.boxes)


@pytest.fixture(scope="module")
def anchorage(real_data):
    with rasterio.open(real_data / "rasters/s1_anchorage_dn.tif") as dataset:
        pixels = dataset.read(1).astype(np.float32)
    return pixels, np.loadtxt(real_data / "rasters/s1_anchorage_ships.csv", delimiter=",", skiprows=1)


def assert_all_16(boxes, ships):
    found, others = match(boxes, ships, 10)
    assert found == 16
    assert others <= 2  # the anchorage has two faint, doubtful spots


@pytest.mark.parametrize("factor", [2, 3])
def test_the_anchorage_in_coarser_pixels(tmp_path, anchorage, factor):
    pixels, ships = anchorage
    power = cv2.resize((pixels[:996, :996] / 600) ** 2, (996 // factor,) * 2, interpolation=cv2.INTER_AREA)
    assert_all_16(detect(write_raster(tmp_path / "a.tif", 10 * np.log10(power))).boxes * factor, ships)


@pytest.mark.parametrize("name", ["s1_inland_vv_vh_db.tif", "s1_inland_power_nan.tif"])
def test_no_ships_inland(real_data, name):
    assert len(detect(real_data / "rasters" / name)) == 0


@pytest.mark.parametrize(
    ("values", "fill"), [(DN, 0), (DN, 65535), (DB, 0), (DB, np.nan), (DB, -np.inf), (DB, -99), (DB, -9999)]
)
def test_nothing_is_found_in_or_along_ragged_fill(tmp_path, values, fill):
    padded = np.pad(values, 40, constant_values=fill)
    padded[np.arange(336) % 14 < 7, :44] = fill
    assert match(detect(write_raster(tmp_path / "a.tif", padded)).boxes, SHIPS + 40, 4) == (4, 0)


def test_nothing_is_found_under_an_alpha_band(tmp_path):
    alpha = np.full_like(DN, 65535)
    alpha[:, 160:] = 0
    path = write_raster(tmp_path / "a.tif", [DN, alpha], alpha="yes")
    assert match(detect(path).boxes, SHIPS[SHIPS[:, 0] < 160], 4) == ((SHIPS[:, 0] < 160).sum(), 0)


def test_a_jpeg_has_the_ships_of_its_png(tmp_path):
    for name in ("a.jpg", "a.png"):
        cv2.imwrite(str(tmp_path / name), (DN * (15 / np.quantile(DN, 0.25))).clip(0, 255).astype(np.uint8))
        assert match(detect(tmp_path / name).boxes, SHIPS, 4) == (4, 0)


@pytest.mark.parametrize(
    ("names", "options", "logged"),
    [
        (("VV", "VH", "angle"), {}, "band 2 (VH) as db"),
        (("angle", "VH", "VV"), {"band": "VV"}, "band 3 (VV) as db"),
        ((None,) * 4, {}, "band 1 as db"),
        (("VH",), {"unit": "power"}, "band 1 (VH) as power"),
    ],
)
def test_the_band_and_the_unit_are_logged(tmp_path, caplog, names, options, logged):
    with caplog.at_level("INFO", "sar_yolo"):
        detect(write_raster(tmp_path / "a.tif", [DB[:64, :64]] * len(names), names), **options)
    assert logged in caplog.text


@pytest.mark.parametrize("values", [DN, DB], ids=["dn", "db"])
@pytest.mark.parametrize("size", [(40, 40), (1, 320), (256, 1), (1, 1)])
def test_a_tiny_raster_of_open_sea_has_no_ships(tmp_path, values, size):
    sea = np.random.default_rng(0).choice(values[values < np.quantile(values, 0.98)], size)
    assert len(detect(write_raster(tmp_path / "a.tif", sea))) == 0


def test_ships_across_the_antimeridian(tmp_path):
    truth = Transformer.from_crs("+proj=tmerc +lon_0=180 +lat_0=-30 +datum=WGS84", 4326, always_xy=True).transform
    grid = Affine.scale(10, -10) @ Affine.translation(*-SHIPS[0])  # which puts the first ship on 180°
    gcps = [GroundControlPoint(y, x, *truth(*(grid @ (x, y)))) for y in (0, 128, 256) for x in (0, 160, 320)]
    found = detect(write_raster(tmp_path / "a.tif", DN, gcps=gcps, crs="EPSG:4326"))
    lonlat = np.array([(ship.lon, ship.lat) for ship in found])
    assert len(found) == 4
    assert np.abs(lonlat[:, 0]).max() <= 180
    assert Geod(ellps="WGS84").inv(*lonlat.T, *truth(*(grid @ centres(found.boxes).T)))[2].max() < 20
    assert max(shape(feature["geometry"]).length for feature in found.__geo_interface__["features"]) < 0.1


@pytest.mark.parametrize("content", ["", "<html>Sign in</html>", "II*\0"], ids=["empty", "html", "truncated"])
def test_a_bad_file_is_one_line_and_leaves_the_output(cli, tmp_path, content):
    put(tmp_path / "a.tif", content)
    put(tmp_path / "ships.geojson", "earlier")
    code, _, err = cli("predict", "a.tif", "-o", "ships.geojson")
    assert (code, sum("a.tif: " in line for line in err.splitlines())) == (1, 1)
    assert (tmp_path / "ships.geojson").read_text() == "earlier"


def test_power_taken_for_amplitude_has_the_same_ships(anchorage):
    pixels, ships = anchorage
    assert_all_16(detect((pixels / 600) ** 2, unit="amplitude").boxes, ships)


def test_a_tile_of_fill_gives_a_valid_empty_file(cli, tmp_path):
    write_raster(tmp_path / "a.tif", np.zeros((2, 64, 64), np.uint16), ("VV", "VH"))
    assert cli("predict", "a.tif", "-o", "ships.geojson")[0] == 0
    assert json.loads((tmp_path / "ships.geojson").read_text())["features"] == []
