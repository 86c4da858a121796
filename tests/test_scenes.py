"""From files as they are downloaded to ships on a map. CFAR stands in wherever the network is not the point."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from raster.test_safe import FORMS, GEOD, NAME, imaged, write_product
from seas import CFAR, PIXELS, SEA, properties, record, write_box, write_scene
from support import centres, match, write_raster

from sar_yolo import detect
from sar_yolo.raster.planes import FilePlane
from sar_yolo.raster.simulation import CRS, TRANSFORM

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def one_ship(shape=(200, 300), centre=(150, 100)):
    """A hull of 30 × 6 pixels that lies along a row."""
    sigma, (x, y) = np.full(shape, 60.0), centre
    sigma[y - 3 : y + 3, x - 15 : x + 15] = 1200
    return (sigma * np.sqrt(np.random.default_rng(0).gamma(4.4, 1 / 4.4, shape))).astype(np.uint16)


def on_map(x, y):
    return shapely.Point(Transformer.from_crs(CRS, 4326, always_xy=True).transform(*TRANSFORM @ (x, y)))


@pytest.mark.parametrize("form", FORMS)
def test_a_product_gives_its_ships_with_their_time_under_its_name(cli, tmp_path, form):
    source = FORMS[form](write_product(tmp_path, pixels={"vh": PIXELS, "vv": PIXELS}))
    assert cli("predict", source, "-o", "out/", *CFAR)[0] == 0
    (result,) = Path("out").iterdir()
    assert result.name == ("s1a-iw-grd-vh-001.geojson" if form == "measurement" else f"{NAME}.geojson")
    ships = properties(result)
    assert [ship["time"] for ship in ships] == ["2022-06-12T17:33:29Z"] * 4
    for place in zip(*imaged(*centres(SEA.boxes).T)[:2], strict=True):
        assert min(GEOD.inv(*place, ship["lon"], ship["lat"])[2] for ship in ships) < 300  # three pixels


def test_an_aoi_limits_what_is_read_reported_and_recorded(tmp_path, monkeypatch):
    scene = write_scene(tmp_path / "a.tif", np.tile(one_ship(), 14))
    reach, read = [], FilePlane.read
    monkeypatch.setattr(FilePlane, "read", lambda plane, *window: reach.append(window[2]) or read(plane, *window))
    found = detect(scene, aoi=write_box(tmp_path / "aoi.geojson", (300, 20, 600, 180)), weights="cfar")
    assert match(found.boxes, [(450, 100)], 2) == (1, 0)
    assert max(reach) <= 1536 + 128  # one tile and its surroundings, of 4,200 pixels
    footprint = shapely.geometry.shape(found.searches[0].footprint)
    assert [footprint.contains(on_map(x, 100)) for x in (290, 310, 590, 610)] == [False, True, True, False]


def test_a_scene_outside_the_aoi_was_not_looked_at(cli):
    write_scene("a.tif")
    code, _, err = cli("predict", "a.tif", "--aoi", write_box("aoi.geojson", (900, 0, 999, 99)), *CFAR)
    assert (code, properties("ships.geojson")) == (0, [])
    assert "a.tif: lies outside the area of interest" in err
    assert shapely.geometry.shape(record("ships.geojson")["searches"][0]["footprint"]).is_empty


def test_fill_is_outside_the_footprint(tmp_path):
    pixels = np.tile(one_ship(), 3)
    pixels[:, 512:] = 0
    (search,) = detect(write_scene(tmp_path / "a.tif", pixels), weights="cfar").searches
    footprint = shapely.geometry.shape(search.footprint)
    assert [footprint.contains(on_map(x, 100)) for x in (5, 500, 600, 890)] == [True, True, False, False]


def test_a_ship_on_a_tile_border_is_one_ship_only_in_a_mosaic(cli):
    write_scene("tiles/a.tif", one_ship()[:, :148])
    write_scene("tiles/b.tif", one_ship()[:, 148:], (148, 0))
    cli("predict", "tiles", "-o", "alone.geojson", "--conf", "0.3", *CFAR)
    assert [ship["source"] for ship in properties("alone.geojson")] == ["tiles/a.tif", "tiles/b.tif"]
    cli("predict", "tiles", "--mosaic", "--conf", "0.3", *CFAR)
    (ship,) = properties("ships.geojson")
    assert (ship["source"], ship["length_m"]) == ("tiles/b.tif", pytest.approx(300, abs=30))


def test_the_anchorage_on_lake_erie_keeps_its_ships(real_data, tmp_path):
    with rasterio.open(real_data / "rasters/s1_anchorage_dn.tif") as dataset:
        place = {"crs": "EPSG:32617", "transform": Affine(10, 0, 480_000, 0, -10, 4_675_000)}
        found = detect(write_scene(tmp_path / "erie.tif", dataset.read(1), **place))
    ships = np.loadtxt(real_data / "rasters/s1_anchorage_ships.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    assert match(found.boxes, ships, 8)[0] == 16
    assert all(ship.near_shore is True for ship in found)


def test_a_users_land_in_another_crs_drops_what_is_on_it(cli):
    write_scene("a.tif", np.tile(one_ship(), 3))
    cli("predict", "a.tif", "--land-mask", write_box("land.geojson", (-50, -50, 300, 250), 3857), *CFAR)
    ships = sorted((round(ship["x0"]), ship["near_shore"]) for ship in properties("ships.geojson"))
    assert ships == [(435, True), (735, False)]
    cli("predict", "a.tif", "--land-mask", "none", "-o", "all.geojson", *CFAR)
    assert [ship["near_shore"] for ship in properties("all.geojson")] == [None] * 3


@pytest.mark.parametrize("option", ["--aoi", "--land-mask"])
def test_polygons_fail_a_plain_image_by_name(cli, option):
    write_scene("in/a.tif")
    write_raster(Path("in/b.tif"), PIXELS)
    code, _, err = cli("predict", "in", option, write_box("box.geojson", (0, 0, 99, 99)), *CFAR)
    cause = "has no georeferencing, so box.geojson cannot be laid over it"
    assert (code, record("ships.geojson")["failures"]) == (1, [{"source": "in/b.tif", "cause": cause}])
    assert f"error: in/b.tif: {cause}" in err


def test_a_pixel_size_gives_a_plain_image_its_lengths_but_no_north(cli):
    write_raster(Path("a.tif"), one_ship())
    assert "1 in pixels only" in cli("predict", "a.tif", "--pixel-size", "3", *CFAR)[2]
    (ship,) = properties("ships.geojson")
    assert (ship["length_m"], ship["axis_deg"], ship["lon"]) == (pytest.approx(90, abs=9), None, None)
    assert detect(one_ship(), weights="cfar")[0].length_m is None


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(10 / 55_800, 0, -25, 0, -10 / 111_412, 60)),
        ("EPSG:3857", Affine(20, 0, -2_783_000, 0, -20, 8_399_738)),
    ],
)
def test_lengths_are_true_metres_at_60_north(tmp_path, crs, transform):
    for pixels, axis in ((one_ship(), 90), (one_ship().T, 0)):
        (ship,) = detect(write_scene(tmp_path / "a.tif", pixels, crs=crs, transform=transform), weights="cfar")
        assert (ship.lat, ship.length_m) == (pytest.approx(60, abs=0.05), pytest.approx(300, abs=30))
        assert abs((ship.axis_deg - axis + 90) % 180 - 90) < 5


def test_each_format_holds_the_same_ships(cli):
    write_scene("a.tif")
    for suffix in ("geojson", "gpkg", "csv", "png", "html"):
        assert cli("predict", "a.tif", "-o", f"ships.{suffix}", *CFAR)[0] == 0
    scores = [ship["score"] for ship in properties("ships.geojson")]
    meta, _, _, columns = pyogrio.raw.read("ships.gpkg", layer="ships", columns=["score"])
    assert (len(scores), meta["crs"], columns[0].tolist()) == (4, "EPSG:4326", scores)
    assert [float(row["score"]) for row in csv.DictReader(Path("ships.csv").read_text().splitlines())] == scores
    assert json.loads(Path("ships.sar-yolo.json").read_text()) == record("ships.geojson")
    assert cv2.imread("ships.png").shape == (200, 300, 3)
    assert Path("ships.html").read_text().count("data:image/jpeg") == 5
