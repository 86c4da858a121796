"""Reads a user's polygons as WGS 84, and lays them over a scene."""

import json
import logging
import math
import reprlib
import shutil
import tempfile
import warnings
import xml.etree.ElementTree as ET
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from shapely.affinity import translate

from sar_yolo.errors import SarYoloError
from sar_yolo.raster.geolocation import WGS84, Georeference
from sar_yolo.raster.markup import LimitError, parse_xml

log = logging.getLogger(__name__)

JSON = (".geojson", ".json")
SIDECARS = {".shp": (".shx", ".dbf", ".prj"), ".gpkg": (".gpkg-wal",)}
MAGIC = {".shp": b"\0\0\x27\x0a", ".gpkg": b"SQLite format 3\0"}
SUFFIXES = (*JSON, *MAGIC, ".kml")
STEP_METRES, STEP_DEGREES = 2000, 0.01  # an edge this short stays straight, to well under a metre, on another map
MAX_BYTES, MAX_JSON_BYTES = 4 << 30, 1 << 30  # once unzipped
MAX_OUTLINE_KM = 50_000_000  # in a projected CRS, where edges are cut into steps
CHUNK = 1 << 18  # points reprojected at once
WORLD = shapely.box(-180, -90, 180, 90)


class PolygonError(SarYoloError):
    """A file of polygons cannot be used."""


def read_polygons(path: str | Path) -> shapely.GeometryCollection:
    """Every polygon in a GeoJSON, GeoPackage, Shapefile or KML file, or in a zip of them.

    Each is valid, in WGS 84, and cut at 180°. They may overlap: a union of the world's coasts would take minutes.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise PolygonError(f"{path}: no such file")
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.Env():
            layers = [_to_wgs84(*layer) for file in _files(path) for layer in _layers(file)]
    except LimitError as error:
        raise PolygonError(f"{path}: {error}") from error
    except MemoryError as error:
        raise PolygonError(f"{path}: does not fit in the memory that is free") from error
    except (
        *(OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, ET.ParseError),
        *(CPLE_BaseError, shapely.errors.ShapelyError),
    ) as error:
        raise PolygonError(f"{path}: cannot be read as polygons: {error}") from error
    if not any(map(len, layers)):
        raise PolygonError(f"{path}: holds no polygons")
    return shapely.geometrycollections(np.concatenate(layers))


def area_in_pixels(polygons: shapely.Geometry, georeference: Georeference, shape: tuple[int, int]) -> shapely.Geometry:
    """The part of a scene of `shape` that WGS 84 `polygons` cover, in its pixels. Empty if they miss it."""
    scene = shapely.box(0, 0, *shape[::-1])
    border = georeference.locate(shapely.get_coordinates(scene.segmentize(max(shape) / 64)))
    # Cut first, with room to spare: far from the scene, its projection means nothing.
    around = enclosed(border, 180).buffer(0.02 * np.ptp(border[:, 1])) & WORLD
    parts = polygons_in(polygons)
    near, part = shapely.STRtree(parts).query(sides := polygons_in(around))
    pieces = shapely.segmentize(polygons_in(shapely.intersection(sides[near], parts[part])), STEP_DEGREES)
    pieces = _mended(shapely.transform(pieces, georeference.pixels))
    # A hundredth of a pixel closes the cracks between polygons that met, as at 180°.
    whole = shapely.union_all(shapely.buffer(pieces, 0.01, join_style="mitre"))
    return shapely.MultiPolygon(list(polygons_in(whole & scene)))


def _files(path: Path) -> Iterator[Path | zipfile.Path]:
    if path.suffix.lower() in SUFFIXES:
        _check_size([(path.name, path.stat().st_size)])
        yield path
    elif path.suffix.lower() in (".zip", ".kmz"):
        with zipfile.ZipFile(path) as archive:
            _check_size([(member.filename, member.file_size) for member in archive.infolist()])
            members = [zipfile.Path(archive, name) for name in archive.namelist()]
            members = [m for m in members if m.suffix.lower() in SUFFIXES and not m.name.startswith(".")]
            yield from [m for m in members if m.suffix.lower() != ".json"] or members  # which may be metadata
    else:
        raise ValueError("expected a GeoJSON, GeoPackage, Shapefile or KML file, or a zip of one")


def _check_size(files: list[tuple[str, int]]) -> None:
    for ending, limit, kind in (("", MAX_BYTES, "polygons"), (JSON, MAX_JSON_BYTES, "GeoJSON")):
        if sum(size for name, size in files if name.lower().endswith(ending)) > limit:
            raise LimitError(f"is past the limit of {limit >> 30} GB of {kind}")


def _layers(file: Any) -> Iterator[tuple[np.ndarray, str | None]]:
    """The polygons and the CRS of each layer that has any, in a `Path` or a `zipfile.Path`.

    GDAL picks a driver by content, and many drivers fetch what a file names. So it sees only a copy under a plain name,
    which starts as its format must, or has been checked and has its driver named.
    """
    suffix = file.suffix.lower()
    if suffix == ".kml":
        with file.open("rb") as stream:
            yield polygons_in(list(_read_kml(parse_xml(stream)))), WGS84
        return
    if suffix in JSON:
        json.loads(file.read_bytes().decode("utf-8-sig", "replace"), object_pairs_hook=_check_object, strict=False)
    else:
        with file.open("rb") as stream:
            if not stream.read(16).startswith(MAGIC[suffix]):
                raise ValueError(f"not a {suffix} file")

    import pyogrio  # a second GDAL, which a run without polygons need not load

    with tempfile.TemporaryDirectory() as folder:
        wanted = {(file.stem + end).lower(): Path(folder, "layer" + end) for end in SIDECARS.get(suffix, ())}
        copy = Path(folder, "layer" + suffix)
        beside = [
            (other, wanted[other.name.lower()]) for other in file.parent.iterdir() if other.name.lower() in wanted
        ]
        for original, target in [(file, copy), *beside]:
            with original.open("rb") as source, target.open("wb") as sink:
                shutil.copyfileobj(source, sink)
        name = f"GeoJSON:{copy}" if suffix in JSON else str(copy)
        try:
            layers = [0] if suffix in JSON else [layer for layer, kind in pyogrio.list_layers(name) if kind]
            for layer in layers:
                meta, _, wkb, _ = pyogrio.raw.read(name, layer=layer, columns=[], force_2d=True)
                if wkb is not None and (empty := sum(shape is None for shape in wkb)):
                    log.warning("%s: no geometry can be read in %d of its %d features", file, empty, len(wkb))
                if wkb is not None and len(parts := polygons_in(shapely.from_wkb(wkb, on_invalid="fix"))):
                    yield parts, meta["crs"]
        except RuntimeError as error:  # the base of pyogrio's errors
            raise ValueError(str(error).replace(str(copy.with_suffix("")), file.stem).split(";")[0]) from error


def _check_object(members: list[tuple[str, Any]]) -> bool:
    """Refuses what GDAL would fetch or silently drop. Its keys ignore case, and end at a NUL.

    The object is reduced to whether GDAL would take it for a link.
    """
    pairs = [(key.lower().partition("\0")[0], value) for key, value in members]
    if any(key == "crs" and value is True for key, value in pairs):
        raise ValueError("its CRS is a link, which is never fetched; name it instead, as in EPSG:4326")
    found = dict(pairs)
    if (kind := str(found.get("type")).lower()) in ("polygon", "multipolygon") and "coordinates" in found:
        _check_rings(found["coordinates"] if kind == "multipolygon" else [found["coordinates"]])
    return any(key == "type" and str(value).lower().startswith(("link", "url")) for key, value in pairs)


def _check_rings(polygons: Any) -> None:
    with suppress(TypeError, ValueError, OverflowError):
        if all(math.isfinite(x) and math.isfinite(y) for rings in polygons for ring in rings for x, y, *_ in ring):
            return
    raise ValueError(f"a polygon's coordinates are not rings of [x, y] numbers: {reprlib.repr(polygons)[1:80]}")


def _read_kml(root: ET.Element) -> Iterator[shapely.Polygon]:
    """Without GDAL, which cannot be held to its KML driver."""
    for polygon in root.iterfind(".//{*}Polygon"):
        rings = [
            [
                [float(number) for number in point.split(",")[:2]]
                for point in (ring.text or "").replace(", ", ",").split()
            ]
            for side in ("outer", "inner")
            for ring in polygon.iterfind(f"{{*}}{side}BoundaryIs//{{*}}coordinates")
        ]
        if rings:
            yield shapely.Polygon(rings[0], rings[1:])


def _to_wgs84(parts: np.ndarray, name: str | None) -> np.ndarray:
    crs = CRS.from_user_input(name) if name else None
    if crs is None or not (crs.is_geographic or crs.is_projected):
        raise ValueError("it has no CRS (a Shapefile keeps that in its .prj file)")
    if crs.is_projected:
        metre = 1 / crs.linear_units_factor[1]
        _check_range(parts, 1e8 * metre, 1e8 * metre)
        if shapely.length(parts).sum() > MAX_OUTLINE_KM * 1000 * metre:
            raise LimitError(f"its outlines are past the limit of {MAX_OUTLINE_KM:,} km")
        parts = shapely.segmentize(_mended(parts), STEP_METRES * metre)
    if crs != WGS84:
        parts = shapely.transform(parts, _reprojection(crs))
    _check_range(parts, 540, 90.001)

    west, south, east, north = shapely.bounds(parts).T
    # Edges in degrees were not densified, so one that is very long may be meant, as in a box round most of the world.
    jump = np.where(north - south < 90, 270, np.inf) if crs.is_geographic else np.full(len(parts), 180)
    odd = (east - west > jump) | (west < -180) | (east > 180)
    for index in np.flatnonzero(odd):
        shell, *holes = (enclosed(shapely.get_coordinates(r), jump[index]) for r in shapely.get_rings(parts[index]))
        parts[index] = shell - shapely.union_all(holes)
    return _mended(polygons_in(parts))


def _check_range(parts: np.ndarray, x: float, y: float) -> None:
    if not (np.abs(shapely.bounds(parts)) <= (x, y, x, y)).all():
        raise ValueError("its coordinates lie outside its CRS (GeoJSON that names none must be in degrees)")


def _reprojection(crs: CRS) -> Callable[[np.ndarray], np.ndarray]:
    def reproject(xy: np.ndarray) -> np.ndarray:
        return np.hstack([warp.transform(crs, WGS84, *c.T) for c in np.split(xy, range(CHUNK, len(xy), CHUNK))]).T

    return reproject


def enclosed(ring: np.ndarray, jump: float) -> shapely.Geometry:
    """What a closed [N, 2] ring of degrees encloses, cut at 180°. A step of more than `jump` crosses that line."""
    lon, lat = ring.T
    steps = np.diff(lon)
    crosses = np.abs(steps) > jump
    if jump > 180:  # an edge drawn from one side of the map to the other, as under Antarctica, is no crossing
        crosses &= np.abs(steps) < 359.999
    lon = lon - 360 * np.concatenate([[0], np.cumsum(np.sign(steps) * crosses)])
    points = np.column_stack([lon, lat])
    if abs(lon[-1] - lon[0]) > 180:  # it goes round a pole
        pole = np.copysign(90, lat.mean())
        points = np.vstack([points, (lon[-1], pole), (lon[0], pole)])
    area = shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
    turns = range(int((lon.min() + 180) // 360), int((lon.max() + 180) // 360) + 1)
    return shapely.union_all(polygons_in([translate(area, -360 * turn) & WORLD for turn in turns]))


def _mended(parts: np.ndarray) -> np.ndarray:
    invalid = ~shapely.is_valid(parts)
    mended = shapely.make_valid(parts[invalid], method="structure", keep_collapsed=False)
    return np.concatenate([parts[~invalid], polygons_in(mended)])


def polygons_in(geometry: Any) -> np.ndarray:
    """The plain polygons in one or many geometries, however they are nested."""
    parts = np.array(geometry, object, ndmin=1)
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)]
