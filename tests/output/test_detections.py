import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.crs import CRS

from sar_yolo import Detections
from sar_yolo.errors import OutputError, UsageError
from sar_yolo.output.detections import Failure, Provenance, describe, read_result
from sar_yolo.output.geometry import footprint
from sar_yolo.raster.geolocation import Georeference

BOX = np.array([[10, 20, 30, 60, 0.87654, 0]])


def feature(transform):
    place = transform and Georeference("a.tif", CRS.from_epsg(4326), transform)
    return json.loads(Detections(describe(BOX, ["ship"], "a.tif", place)).to_geojson())["features"][0]


@pytest.mark.parametrize("down", [-0.01, 0.01])
def test_a_feature_has_the_contracts_properties_and_an_anticlockwise_ring(down):
    found = feature(Affine(0.01, 0, 5, 0, down, 50))
    assert found["properties"] == {
        "source": "a.tif", "time": None, "label": "ship", "score": 0.8765, "x0": 10, "y0": 20, "x1": 30, "y1": 60,
        "lon": 5.2, "lat": 50 + 40 * down, "length_m": None, "width_m": None, "axis_deg": None, "near_shore": None,
    }  # fmt: skip
    outline = shapely.geometry.shape(found["geometry"])
    assert outline.equals(shapely.box(5.1, 50 + 20 * down, 5.3, 50 + 60 * down))
    assert outline.exterior.is_ccw


def test_a_box_is_cut_at_the_antimeridian():
    parts = shapely.geometry.shape(feature(Affine(0.01, 0, 179.85, 0, -0.01, 0))["geometry"]).geoms
    assert [part.bounds for part in parts] == [(179.95, -0.6, 180, -0.2), (-180, -0.6, -179.85, -0.2)]
    assert all(part.exterior.is_ccw for part in parts)


def test_no_coordinates_are_invented():
    found = feature(None)
    assert [found["geometry"], found["properties"]["lon"], found["properties"]["lat"]] == [None] * 3


def test_measures_are_rounded_and_unknown_ones_are_null():
    hulls, near = np.array([[182.34, np.nan, 45]], np.float32), np.array([True])
    (ship,) = describe(BOX, ["ship"], "a.tif", None, time="2022-06-12T17:33:29Z", hulls=hulls, near_shore=near)
    assert json.dumps([ship.time, ship.length_m, ship.width_m, ship.axis_deg, ship.near_shore]) == (
        '["2022-06-12T17:33:29Z", 182.3, null, 45.0, true]'
    )


def test_a_mosaics_ship_has_its_tiles_name_and_pixels_and_the_mosaics_place():
    place = Georeference("mosaic", CRS.from_epsg(4326), Affine(0.01, 0, 5, 0, -0.01, 50))
    (ship,) = describe(BOX, ["ship"], "mosaic", place, source_at=lambda x, y: (Path(f"{x}_{y}.tif"), (15, 5)))
    assert (ship.source, ship.x0, ship.y0, ship.x1, ship.y1) == ("20.0_40.0.tif", -5, 15, 15, 55)
    assert (ship.lon, ship.lat, BOX[0, 0]) == (5.2, 49.6, 10)


@pytest.mark.parametrize(
    ("epsg", "left", "top", "parts"),
    [(32631, 400_000, 7_000_000, 1), (32660, 600_000, 7_000_000, 2), (3413, -40_000, 60_000, 1)],
    ids=["far north", "across 180", "round the pole"],
)
def test_a_footprint_holds_what_was_searched_and_nothing_else(epsg, left, top, parts):
    transform = Affine(100, 0, left, 0, -100, top)
    area = shapely.box(0, 0, 2500, 1700) - shapely.box(1800, 300, 2300, 900)
    outline = shapely.geometry.shape(footprint(area, Georeference("a.tif", CRS.from_epsg(epsg), transform)))
    along = shapely.get_coordinates(shapely.segmentize([area.buffer(-2), area.buffer(2)], 10))
    x, y = np.vstack([along, np.random.default_rng(0).uniform(-500, 3000, (500, 2))]).T
    lon, lat = Transformer.from_crs(epsg, 4326, always_xy=True).transform(left + 100 * x, top - 100 * y)
    assert (shapely.contains_xy(outline, lon, lat) == shapely.contains_xy(area, x, y)).all()
    assert outline.is_valid
    assert [part.exterior.is_ccw for part in shapely.get_parts(outline)] == [True] * parts
    assert np.abs(outline.bounds).max() <= 180


def test_a_footprint_is_empty_where_nothing_was_searched_and_null_off_the_map():
    place = Georeference("a.tif", CRS.from_epsg(4326), Affine(1, 0, 0, 0, -1, 95))
    assert footprint(shapely.Polygon(), place) == {"type": "MultiPolygon", "coordinates": []}
    assert footprint(shapely.box(0, 0, 9, 9), place) is None
    assert footprint(shapely.box(0, 0, 9, 9), None) is None


def test_joined_results_keep_each_search_and_failure_through_pickle_and_geojson(result, tmp_path):
    parts = [result([1, 2, 3, 4, 0.5]), result(source="b.tif"), result([5, 6, 7, 8, 0.9], source="c.tif")]
    joined = Detections.join(pickle.loads(pickle.dumps(parts)), [Failure("d.tif", "the file is empty")])
    assert joined.searches[2].ships[0] is joined[1]
    joined.save(tmp_path / "a.geojson")
    record = json.loads((tmp_path / "a.geojson").read_text())["sar_yolo"]
    assert record["provenance"] == {
        "version": "1.2.3", "weights": "best.pt", "sha256": "ab" * 32, "settings": {"conf": 0.25, "band": None},
    }  # fmt: skip
    assert [(s["source"], s["ships"]) for s in record["searches"]] == [("a.tif", 1), ("b.tif", 0), ("c.tif", 1)]
    assert record["failures"] == [{"source": "d.tif", "cause": "the file is empty"}]
    back = read_result(tmp_path / "a.geojson")
    assert (list(back), back.searches, back.failures) == (list(joined), joined.searches, joined.failures)
    assert back.provenance == joined.provenance


def test_results_of_other_weights_are_not_joined(result):
    with pytest.raises(UsageError, match="cannot be joined"):
        Detections.join([result(), Detections(provenance=Provenance(weights="cfar"))])


def test_settings_are_held_as_a_file_holds_them():
    settings = {"aoi": Path("a.json"), "conf": np.float32(0.5), "size": (1, 2), "odd": float("nan")}
    assert Provenance(weights="w", settings=settings).settings == {
        "aoi": "a.json", "conf": 0.5, "size": [1, 2], "odd": None,
    }  # fmt: skip


def test_only_a_whole_result_is_read_back(result, tmp_path):
    whole = result([1, 2, 3, 4, 0.5]).__geo_interface__
    others = [[], {"type": "FeatureCollection", "features": []}, whole | {"features": []}, whole | {"sar_yolo": 1}]
    assert read_result(tmp_path / "a.json") is None
    for text in ["", json.dumps(whole)[:-9], *map(json.dumps, others)]:
        (tmp_path / "a.json").write_text(text)
        assert read_result(tmp_path / "a.json") is None


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv", ".png", ".html"])
def test_a_full_disk_leaves_the_earlier_result(result, tmp_path, monkeypatch, suffix):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / f"a{suffix}").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OutputError, match=rf"a\{suffix}: cannot write: No space"):
        result().save(tmp_path / f"a{suffix}")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
    with pytest.raises(OutputError, match="cannot write: File name too long"):
        result().save(tmp_path / ("a" * 300 + suffix))


def test_geojson_imports_no_other_writer(tmp_path):
    script = "import sys, sar_yolo; sar_yolo.Detections().save('a.json'); print({'jinja2', 'pyogrio'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "set()\n"
