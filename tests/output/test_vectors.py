import csv
import json
import os
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from rasterio.crs import CRS

from sar_yolo.errors import OutputError, UsageError
from sar_yolo.output.detections import Detections, Failure, check_format
from sar_yolo.raster.geolocation import Georeference

PLACE = Georeference("a.tif", CRS.from_epsg(4326), Affine(0.01, 0, 179, 0, -0.01, 10))
TIME = "2022-06-12T17:33:29Z"
TYPES = {"source": "object", "time": "datetime64[ms]", "label": "object", "near_shore": "bool"} | dict.fromkeys(
    ["score", "x0", "y0", "x1", "y1", "lon", "lat", "length_m", "width_m", "axis_deg"], "float64"
)


@pytest.fixture
def mixed(result):
    """A ship west of 180°, one across it, a source with none, a ship with no coordinates, and a failure."""
    hulls = np.array([[180.5, 30, 45], [np.nan] * 3])
    rows = [[10, 20, 30, 60, 0.9], [90, 20, 110, 60, 0.8]]
    placed = result(rows, source="船 1.tif", place=PLACE, time=TIME, hulls=hulls, near_shore=[True, False])
    parts = [placed, result(source="calm.tif", place=PLACE), result([1, 2, 3, 4, 0.5], source="plain.png")]
    return Detections.join(parts, [Failure("bad.tif", "the file is empty")])


def read(path, layer=0):
    """The CRS, column types, columns and geometries that GDAL finds."""
    meta, _, geometry, values = pyogrio.raw.read(path, layer=layer, datetime_as_string=True)
    types = {name: kind for name, kind in zip(meta["fields"], meta["dtypes"], strict=True) if name != "WKT"}
    columns = {
        name: [v if v == v else None for v in c.tolist()] for name, c in zip(meta["fields"], values, strict=True)
    }
    return meta["crs"], types, columns, shapely.from_wkb(geometry)


def query(path, sql):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "A.CSV"])
def test_gdal_reads_each_ship_as_it_was_found(mixed, tmp_path, name):
    mixed.save(tmp_path / name)
    crs, types, columns, outlines = read(tmp_path / name)
    assert (crs, types) == ("EPSG:4326", TYPES)
    assert columns["source"] == ["船 1.tif", "船 1.tif", "plain.png"]
    assert columns["time"] == [TIME, TIME, None]
    assert (columns["score"], columns["x0"], columns["lon"]) == ([0.9, 0.8, 0.5], [10, 90, 1], [179.2, -180, None])
    assert (columns["length_m"], columns["near_shore"]) == ([180.5, None, None], [1, 0, None])
    assert outlines[0].equals(shapely.box(179.1, 9.4, 179.3, 9.8))
    assert outlines[1].equals(shapely.box(179.9, 9.4, 180, 9.8) | shapely.box(-180, 9.4, -179.9, 9.8))
    assert outlines[2] is None


@pytest.mark.parametrize("rows", [[], [[1, 2, 3, 4, 0.5]]], ids=["no ships", "null columns"])
@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.csv"])
def test_types_do_not_depend_on_values(result, tmp_path, name, rows):
    result(rows, source=None).save(tmp_path / name)
    crs, types, _, outlines = read(tmp_path / name)
    assert (crs, outlines.tolist()) == ("EPSG:4326", [None] * len(rows))
    assert types == TYPES or name == "a.geojson"  # which has no schema


def test_a_geopackage_tells_no_ships_from_not_looked_at(mixed, tmp_path):
    mixed.save(path := tmp_path / "a.gpkg")
    assert pyogrio.list_layers(path)[:, 0].tolist() == ["ships", "searches", "failures"]
    assert query(path, "SELECT source, ships, width, height FROM searches") == [
        ("船 1.tif", 2, 200, 100), ("calm.tif", 0, 200, 100), ("plain.png", 1, 200, 100),
    ]  # fmt: skip
    assert query(path, "SELECT source, cause FROM failures") == [("bad.tif", "the file is empty")]
    assert read(path, "searches")[3][1].equals(shapely.box(179, 9, 180, 10) | shapely.box(-180, 9, -179, 10))
    assert pyogrio.read_info(path, layer=0)["dataset_metadata"] == {
        "sar_yolo_version": "1.2.3", "sar_yolo_weights": "best.pt", "sar_yolo_sha256": "ab" * 32,
        "sar_yolo_settings": '{"conf": 0.25, "band": null}',
    }  # fmt: skip


def test_a_geopackage_replaces_an_earlier_result_but_not_the_users_layers(mixed, tmp_path):
    mixed.save(path := tmp_path / "a #1?.gpkg")
    Detections().save(path)
    assert query(path, "SELECT count(*) FROM ships") == [(0,)]
    query(path, "CREATE TABLE ports (name)")
    before = path.read_bytes()
    for attempt in (check_format, mixed.save):
        with pytest.raises(UsageError, match=r"would lose its other layers \(ports\)"):
            attempt(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_a_geopackage_that_is_being_edited_is_not_replaced(mixed, tmp_path):
    mixed.save(path := tmp_path / "a.gpkg")
    with closing(sqlite3.connect(path)) as editor:
        editor.executescript("PRAGMA journal_mode = WAL; CREATE TABLE ports (name)")
        with pytest.raises(UsageError, match="another program is changing it"):
            mixed.save(path)


@pytest.mark.parametrize(
    ("text", "cell"),
    [("=1+1", "'=1+1"), ("-a.tif", "'-a.tif"), ("@a", "'@a"), (" +1", "' +1"), ('a,"b"\nc',) * 2, ("a\rb",) * 2],
)
def test_text_in_a_csv_stays_text(result, tmp_path, text, cell):
    result([-1, 2, 3, 4, 0.5], source=text, label=text, time=TIME).save(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert (row["source"], row["label"], row["x0"], row["time"]) == (cell, cell, "-1", TIME)


def test_a_csvs_sidecars_leave_the_users_files_alone(mixed, tmp_path):
    theirs = {"a.json": "{}", "a.shp": "", "a.prj": CRS.from_epsg(4326).to_wkt(version="WKT1_ESRI")}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    mixed.save(tmp_path / "a.csv")
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    record = json.loads((tmp_path / "a.sar-yolo.json").read_text())
    assert (record["provenance"]["weights"], [search["ships"] for search in record["searches"]]) == (
        "best.pt", [2, 0, 1],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("a.prj", CRS.from_epsg(32631).to_wkt(), "not WGS 84"), ("a.prj", "?", "not WGS 84"), ("a.shp", "", "also apply")],
    ids=["projected", "unreadable", "a shapefile without one"],
)
def test_a_csv_never_shares_a_wrong_prj(mixed, tmp_path, capfd, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        mixed.save(tmp_path / "a.csv")
    assert ([file.read_text() for file in tmp_path.iterdir()], capfd.readouterr().err) == ([text], "")


@pytest.mark.parametrize("room", range(3))
def test_a_csv_and_its_sidecars_are_replaced_together(mixed, tmp_path, monkeypatch, room):
    def fill_up(descriptor):
        if next(writes) == room:
            raise OSError(28, "No space left on device")

    Detections().save(tmp_path / "a.csv")
    before, writes = {file: file.read_bytes() for file in tmp_path.iterdir()}, iter(range(9))
    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(OutputError, match="cannot write: No space"):
        mixed.save(tmp_path / "a.csv")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv"])
def test_however_little_room_is_left_a_file_is_whole_or_not_replaced(result, tmp_path, suffix):
    resource = pytest.importorskip("resource")
    found, path = result([[x, 20, x + 5, 60, 0.9] for x in range(60)], place=PLACE), tmp_path / f"a{suffix}"
    found.save(path)
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in np.linspace(0, len(whole) - 1, 16, dtype=int):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OutputError, match=rf"a\{suffix}: cannot write"):
                found.save(path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert path.read_bytes() == whole
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".csv", ".png", ".html"])
def test_names_that_are_not_utf8_are_spelt_out(result, tmp_path, suffix):
    name = os.fsdecode(b"caf\xe9")
    found = Detections.join([result([1, 2, 3, 4, 0.5], source=name)], [Failure(name, name)])
    for _ in range(2):
        found.save(tmp_path / f"{name}{suffix}")
    assert rb"caf\xe9" in (tmp_path / f"{name}{suffix}").read_bytes().replace(b"\\\\", b"\\")
    assert b"\\udce9" not in (tmp_path / f"{name}{suffix}").read_bytes()
