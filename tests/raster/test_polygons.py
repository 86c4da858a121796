import json
import socket
import zipfile

import numpy as np
import pyogrio.raw
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS

from sar_yolo.errors import SarYoloError
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.polygons import area_in_pixels, read_polygons

ISLAND = shapely.box(200e3, 6500e3, 800e3, 6900e3) - shapely.box(400e3, 6600e3, 500e3, 6700e3)
KML = """<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><Polygon>
<outerBoundaryIs><LinearRing><coordinates>0,0,9 4,0,9 4,3,9 0,3,9 0,0,9</coordinates></LinearRing></outerBoundaryIs>
<innerBoundaryIs><LinearRing><coordinates>1,1 2,1 2,2 1,2 1,1</coordinates></LinearRing></innerBoundaryIs>
</Polygon></Placemark></kml>"""


def write(path, geometry, crs="EPSG:4326", **options):
    wkb = shapely.to_wkb([geometry])
    pyogrio.raw.write(path, wkb, [], [], geometry_type=geometry.geom_type, crs=crs, **options)
    return path


def degrees(xy, crs):
    return np.column_stack(Transformer.from_crs(crs, 4326, always_xy=True).transform(*np.transpose(xy)))


def read(path):
    parts = shapely.get_parts(read_polygons(path))
    assert shapely.is_valid(parts).all()
    return shapely.union_all(parts)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp", "a.zip"])
def test_each_format_in_utm_keeps_its_edges_to_a_metre(tmp_path, name):
    path = write(tmp_path / name.replace("zip", "shp"), ISLAND, "EPSG:32633")
    if name == "a.zip":
        with zipfile.ZipFile(path := tmp_path / name, "w") as archive:
            archive.writestr("__MACOSX/._a.shp", "junk")
            archive.writestr("metadata.json", "{}")
            for part in tmp_path.glob("a.[sdp]*"):
                archive.write(part, f"coast/{part.name}")
    for part in list(tmp_path.iterdir()):
        part.rename(tmp_path / f"海 岸!{part.name.upper()}")
    points = degrees([(501e3, 6500e3 + 1), (501e3, 6500e3 - 1), (450e3, 6650e3), (300e3, 6650e3)], 32633)
    inside = shapely.contains_xy(read(tmp_path / f"海 岸!{path.name.upper()}"), points)
    assert inside.tolist() == [True, False, False, True]


def test_kml_and_every_layer_of_a_geopackage(tmp_path):
    (tmp_path / "a.kml").write_text(KML)
    assert read(tmp_path / "a.kml").equals(shapely.box(0, 0, 4, 3) - shapely.box(1, 1, 2, 2))
    for layer, geometry in enumerate([shapely.Point(9, 9), shapely.box(0, 0, 1, 1), shapely.box(2, 0, 4, 1)]):
        write(tmp_path / "a.gpkg", geometry, layer=f"layer{layer}")
    assert read(tmp_path / "a.gpkg").area == 3


@pytest.mark.parametrize(
    ("ring", "area", "inside"),
    [
        ([(0, 0), (2, 2), (2, 0), (0, 2), (0, 0)], 2, [(0.2, 1), (1.8, 1)]),
        ([(0, 0), (2, 0), (2, 2), (0, 2)], 4, [(1, 1)]),
        ([(179, 0), (-179, 0), (-179, 1), (179, 1), (179, 0)], 2, [(179.5, 0.5), (-179.5, 0.5)]),
        ([(179, 0), (181, 0), (181, 1), (179, 1), (179, 0)], 2, [(179.5, 0.5), (-179.5, 0.5)]),
        ([(-180, -90), (180, -90), (180, -70), (-180, -70), (-180, -90)], 7200, [(0, -80)]),
        ([(-170, -60), (170, -60), (170, 60), (-170, 60), (-170, -60)], 40800, [(0, 0)]),
    ],
    ids=["bow tie", "open", "jump at 180", "past 180", "Antarctica", "most of the world"],
)
def test_odd_rings(tmp_path, ring, area, inside):
    (tmp_path / "a.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    polygon = read(tmp_path / "a.json")
    assert polygon.area == pytest.approx(area)
    assert shapely.contains_xy(polygon, inside).all()


@pytest.mark.parametrize(
    ("crs", "bounds"),
    [(32660, (600e3, 6e6, 900e3, 6.2e6)), (3031, (-9e5, -7e5, 8e5, 6e5)), (3857, (-2e7, 0, 2e7, 1e6))],
)
def test_projected_across_180_round_a_pole_and_round_the_world(tmp_path, crs, bounds):
    box = shapely.box(*bounds)
    xy = np.random.default_rng(0).uniform(*np.reshape(box.buffer(2e5).bounds, (2, 2)), (500, 2))
    xy = xy[np.abs(xy[:, 0]) < 2.003e7]
    polygon = read(write(tmp_path / "a.gpkg", box, f"EPSG:{crs}"))
    assert (shapely.contains_xy(polygon, degrees(xy, crs)) == shapely.contains_xy(box, xy)).all()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.geojson", "", "cannot be read"),
        ("a.geojson", "[1]", "cannot be read"),
        ("a.geojson", "[" * 5000, "cannot be read"),
        ("a.geojson", shapely.to_geojson(shapely.Point(0, 0)), "holds no polygons"),
        ("a.geojson", '{"type": "FeatureCollection", "features": []}', "holds no polygons"),
        ("a.geojson", shapely.to_geojson(ISLAND), "must be in degrees"),
        ("a.gpkg", "SQLite format 3\0 and no more", "cannot be read"),
        ("a.shp", "<html>", "not a .shp file"),
        ("a.zip", "<html>", "not a zip file"),
        ("a.kml", "<kml", "cannot be read"),
        ("a.csv", "1,2", "expected a GeoJSON"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_give_one_line(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(SarYoloError, match=rf"{name}: .*{cause}"):
        read_polygons(tmp_path / name)


@pytest.mark.parametrize(("lost", "cause"), [("a.prj", "has no CRS"), ("a.shx", "open a.shx")])
def test_a_shapefile_that_lost_a_part(tmp_path, lost, cause):
    write(tmp_path / "a.shp", ISLAND, "EPSG:32633")
    (tmp_path / lost).unlink()
    with pytest.raises(SarYoloError, match=cause):
        read_polygons(tmp_path / "a.shp")


RING, BROKEN = [[0, 0], [1, 0], [1, 1], [0, 0]], [[5, 5], [6, "5"], [6, 6], [5, 5]]


def beside_a_triangle(path, geometry):
    shapes = {"type": "Polygon", "coordinates": [RING]}, geometry
    features = [{"type": "Feature", "properties": {"type": "polygon"}, "geometry": shape} for shape in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize(
    ("kind", "coordinates"),
    [("Polygon", [BROKEN]), ("Polygon", RING), ("Polygon", [RING, BROKEN]), ("MultiPolygon", [[RING], [BROKEN]])],
    ids=["text", "not nested", "a hole", "a part"],
)
def test_a_broken_polygon_among_good_ones_is_not_dropped(tmp_path, kind, coordinates):
    with pytest.raises(SarYoloError, match="not rings of"):
        read_polygons(beside_a_triangle(tmp_path / "a.geojson", {"type": kind, "coordinates": coordinates}))


@pytest.mark.parametrize("geometry", [None, {"type": "Poligon", "coordinates": [RING]}])
def test_a_feature_without_a_geometry_is_told_of(tmp_path, caplog, geometry):
    assert read_polygons(beside_a_triangle(tmp_path / "a.geojson", geometry)).area == 0.5
    assert "a.geojson: no geometry can be read in 1 of its 2 features" in caplog.text


def test_no_file_makes_gdal_fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        vrt = f"<OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer>"
        vrt += "</OGRVRTDataSource>"
        square = shapely.box(0, 0, 1, 1).__geo_interface__
        link = {"type": "link", "properties": {"href": url}}
        files = {f"vrt.{suffix}": vrt for suffix in ("vrt", "geojson", "gpkg", "shp", "kml")} | {
            "link.geojson": json.dumps({**square, "crs": link}),
            "nested.geojson": json.dumps({"type": "Feature", "geometry": {**square, "CRS": link}}),
            "text.geojson": json.dumps({"note": vrt}),
            "pipeline.json": json.dumps(
                {"type": "gdal_streamed_alg", "command_line": f"gdal vector pipeline read {url}"}
            ),
        }
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        for path in [url, f"/vsicurl/{url}", *tmp_path.iterdir()]:
            with pytest.raises(SarYoloError):
                read_polygons(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


SHAPE = 1000, 2000
GRID = Affine(50, 0, 650e3, 0, -50, 6000e3)  # in UTM zone 60, where 180° runs down the middle of the scene


def truly_at(pixels):
    return degrees(np.multiply(pixels, (GRID.a, GRID.e)) + np.array([GRID.c, GRID.f]), 32660)


def across_180(kind):
    if kind == "affine":
        return Georeference("a", CRS.from_epsg(32660), GRID)
    pixels = [(x, y) for x in range(0, 2001, 500) for y in range(0, 1001, 250)]
    places = truly_at(pixels)
    points = [GroundControlPoint(y, x, *place) for (x, y), place in zip(pixels, places, strict=True)]
    return Georeference.through("a", CRS.from_epsg(4326), points)


@pytest.mark.parametrize("kind", ["affine", "gcps"])
def test_an_area_far_larger_than_the_scene_or_far_from_it(kind):
    whole = area_in_pixels(shapely.box(-180, -90, 180, 90), across_180(kind), SHAPE)
    assert whole.equals(shapely.box(0, 0, 2000, 1000))
    assert area_in_pixels(shapely.box(-10, -60, 10, 60), across_180(kind), SHAPE).is_empty


@given(st.sampled_from(["affine", "gcps"]), st.floats(179, 179.9), st.floats(-179.9, -179), st.floats(53.6, 54.2))
def test_an_area_across_180_covers_the_pixels_that_pyproj_puts_in_it(kind, west, east, north):
    area = shapely.MultiPolygon([shapely.box(west, -40, 180, north), shapely.box(-180, 0, east, north)])
    found = area_in_pixels(area, across_180(kind), SHAPE)
    xy = np.random.default_rng(0).uniform(0, SHAPE[::-1], (500, 2))
    wrong = shapely.contains_xy(found, xy) != shapely.contains_xy(area, truly_at(xy))
    assert (shapely.distance(found.boundary, shapely.points(xy[wrong])) < 0.1).all()


def test_an_area_on_a_scene_of_the_pole():
    polar = Georeference("a", CRS.from_epsg(3413), Affine(100, 0, -100e3, 0, -100, 50e3))
    radius = np.hypot(*Transformer.from_crs(4326, 3413, always_xy=True).transform(0, 89.7)) / 100
    assert area_in_pixels(shapely.box(-180, 89.7, 180, 90), polar, SHAPE).area == pytest.approx(np.pi * radius**2, 1e-3)
