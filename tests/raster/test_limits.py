"""Files past a limit are refused by name, before the work that they would cost."""

import json
import os
import zipfile

import pytest
import rasterio
from raster.test_safe import PIXELS, part, write_product, zipped
from rasterio.control import GroundControlPoint
from support import put, scaled, write_raster

from sar_yolo.errors import RasterError, SarYoloError
from sar_yolo.raster.polygons import read_polygons

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

DEEP = "<a>" * 101 + "</a>" * 101
EXCESS = pytest.mark.parametrize(
    ("filler", "cause"), [(" " * (1 << 20), "1 MB for XML"), ("<a/>" * 9999, "9,999 XML tags")], ids=["size", "tags"]
)


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr("sar_yolo.raster.markup.MAX_XML_BYTES", 1 << 20)
    monkeypatch.setattr("sar_yolo.raster.markup.MAX_XML_ITEMS", 9999)


def stuff(path, filler):
    head, mark, tail = path.read_text().rpartition("</")
    path.write_text(head + filler + mark + tail)


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"width": 400_000, "height": 400_000, "blockysize": 2000}, "100 gigapixels"),
        ({"width": 5_000_001}, "5,000,000 pixels a side"),
        ({"count": 1025}, "1 to 1,024"),
        ({"width": 60_000, "height": 60_000, "blockysize": 60_000}, "blocks past the limit of 4 GB"),
        ({"gcps": [GroundControlPoint(n % 70, n // 70, n % 70, n // 70) for n in range(5001)], "crs": 4326}, "5,000"),
    ],
    ids=["pixels", "side", "bands", "block", "control points"],
)
def test_rasters(tmp_path, profile, cause):
    hollow = {"width": 9, "height": 9, "count": 1, "dtype": "uint16", "sparse_ok": True, "compress": "deflate"}
    rasterio.open(tmp_path / "a.tif", "w", **hollow | profile).close()
    with pytest.raises(RasterError, match=rf"a\.tif: .*{cause}"):
        scaled(tmp_path / "a.tif")


@EXCESS
def test_vrts_and_sidecars(tmp_path, filler, cause):
    put(tmp_path / "a.vrt", f"<VRTDataset>{filler}</VRTDataset>")
    put(tmp_path / "a.tif.aux.xml", f"<PAMDataset>{filler}</PAMDataset>")
    for path in (tmp_path / "a.vrt", write_raster(tmp_path / "b.tif", PIXELS["vh"]).rename(tmp_path / "a.tif")):
        with pytest.raises(RasterError, match=f"{path.name}: .*past the limit of {cause}"):
            scaled(path)


@EXCESS
@pytest.mark.parametrize("which", [None, ("Product", "vh"), ("Calibration", "vh"), ("Product", "vv")], ids=str)
def test_each_xml_file_of_a_zipped_product(tmp_path, which, filler, cause):
    folder = write_product(tmp_path)
    stuff(path := part(folder, *which) if which else folder / "manifest.safe", filler)
    with pytest.raises(RasterError, match=f"{path.name} is past the limit of {cause}"):
        scaled(zipped(folder), band="VH")


def test_nesting(tmp_path):
    stuff(part(folder := write_product(tmp_path), "Product", "vh"), DEEP)
    for name in ("a.vrt", "a.kml"):
        put(tmp_path / name, DEEP)
    for read, path in ((scaled, folder), (scaled, tmp_path / "a.vrt"), (read_polygons, tmp_path / "a.kml")):
        with pytest.raises(SarYoloError, match="nested past the limit of 100 levels"):
            read(path)


def test_a_padded_measurement(tmp_path):
    os.truncate(part(folder := write_product(tmp_path), "Measurement", "vh"), 80 << 20)
    with pytest.raises(RasterError, match="holds 80 MB, far more than its pixels take"):
        scaled(folder)


@pytest.mark.parametrize(("name", "limit"), [("a.geojson", 1), ("a.shp", 4)])
def test_polygon_files_and_zips_of_them(tmp_path, name, limit):
    put(tmp_path / name, "")
    os.truncate(tmp_path / name, (limit << 30) + 1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "")
        archive.getinfo(name).file_size = (limit << 30) + 1
    for path in (name, "a.zip"):
        with pytest.raises(SarYoloError, match=f"{path}: is past the limit of {limit} GB"):
            read_polygons(tmp_path / path)


def test_outlines_that_would_take_gigabytes_to_reproject(tmp_path):
    ring = [*([(-1) ** n * 1.9e7, n * 10] for n in range(2000)), [2e7, 2e4], [2e7, -10], [1.9e7, 0]]
    crs = {"type": "name", "properties": {"name": "EPSG:3857"}}
    put(tmp_path / "a.geojson", json.dumps({"type": "Polygon", "crs": crs, "coordinates": [ring]}))
    with pytest.raises(SarYoloError, match="outlines are past the limit"):
        read_polygons(tmp_path / "a.geojson")
