"""A result as CSV, with sidecars for its column types, its coordinate system and its record."""

import csv
import io
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shapely
from rasterio import Env
from rasterio.crs import CRS

from sar_yolo.errors import UsageError
from sar_yolo.files import is_stream, write_together, writing
from sar_yolo.output.layers import FLAG, REAL, SHIP_COLUMNS, TEXT, TIME
from sar_yolo.output.record import plain
from sar_yolo.output.ships import Ship
from sar_yolo.raster.geolocation import WGS84

CSVT = {TEXT: "String", TIME: "DateTime", REAL: "Real", FLAG: "Integer(Boolean)"}
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_csv(path: Path) -> None:
    """Refuse a name whose .prj would misplace either the ships or a shapefile beside them."""
    projection, shapefile = path.with_suffix(".prj"), path.with_suffix(".shp")
    if projection.exists() and not _is_wgs84(projection):
        raise UsageError(f"{path}: {projection.name} is not WGS 84 and would misplace the ships; choose another name")
    if shapefile.exists() and not projection.exists():
        raise UsageError(f"{path}: its {projection.name} would also apply to {shapefile.name}; choose another name")


def save_csv(path: Path, ships: Iterable[Ship], record: dict[str, Any]) -> None:
    """Not through GDAL, whose CSV writer takes a full disk for success."""
    rows = (
        [ship.geometry and shapely.geometry.shape(ship.geometry).wkt, *(_cell(vars(ship)[key]) for key in SHIP_COLUMNS)]
        for ship in ships
    )
    files = {path: _line(["WKT", *SHIP_COLUMNS]) + "".join(map(_line, rows))}
    with writing(path):
        if not is_stream(path):
            files[path.with_suffix(".sar-yolo.json")] = json.dumps(record) + "\n"
            files[path.with_suffix(".csvt")] = _line(["WKT", *(CSVT[kind] for kind in SHIP_COLUMNS.values())])
            if not path.with_suffix(".prj").exists():
                files[path.with_suffix(".prj")] = CRS.from_string(WGS84).to_wkt() + "\n"
    write_together({name: text.encode() for name, text in files.items()})


def _line(cells: Iterable[object]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)  # with any other line end, it would not quote a lone CR
    return line.getvalue().removesuffix("\r\n") + "\n"


def _cell(value: Any) -> str | None:
    """A number in its shortest form, or text, after an apostrophe if a spreadsheet would take it for a formula."""
    if isinstance(value := plain(value), int | float):
        return f"{value:.15g}"
    return f"'{value}" if value and value.lstrip(" ").startswith(FORMULA_MARKS) else value


def _is_wgs84(projection: Path) -> bool:
    try:
        with Env():  # keeps GDAL's own messages off stderr
            return CRS.from_wkt(projection.read_text()).to_authority() in {("EPSG", "4326"), ("OGC", "CRS84")}
    except (OSError, ValueError):
        return False
