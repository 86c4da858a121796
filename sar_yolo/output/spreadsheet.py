"""A result as CSV, with sidecars for its column types, its coordinate system and its record."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rasterio import Env
from rasterio.crs import CRS

from sar_yolo.errors import OutputError, UsageError
from sar_yolo.files import write_atomically
from sar_yolo.output.layers import SHIP_COLUMNS, TEXT, workshop, write_layer
from sar_yolo.output.ships import Ship

COLUMNS = SHIP_COLUMNS | {"time": TEXT}  # GDAL would not write a time in ISO 8601, though it reads one
FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_csv(path: Path) -> None:
    """Refuse a name whose .prj would misplace either the ships or a shapefile beside them."""
    projection, shapefile = path.with_suffix(".prj"), path.with_suffix(".shp")
    if projection.exists() and not _is_wgs84(projection):
        raise UsageError(f"{path}: {projection.name} is not WGS 84 and would misplace the ships; choose another name")
    if shapefile.exists() and not projection.exists():
        raise UsageError(f"{path}: its {projection.name} would also apply to {shapefile.name}; choose another name")


def save_csv(path: Path, ships: Iterable[Ship], record: dict[str, Any]) -> None:
    rows = [vars(ship) | {"source": _as_text(ship.source), "label": _as_text(ship.label)} for ship in ships]
    with workshop(path) as folder:
        draft = folder / "draft.csv"
        write_layer(draft, rows, COLUMNS, "geometry", layer_options={"GEOMETRY": "AS_WKT", "CREATE_CSVT": "YES"})
        table, types, projection = (draft.with_suffix(suffix).read_bytes() for suffix in (".csv", ".csvt", ".prj"))
    kinds = dict(zip(["WKT", *COLUMNS], types.split(b","), strict=True)) | {"time": b"DateTime"}
    about = path.with_suffix(".sar-yolo.json")
    write_atomically(path, table)
    if not path.is_file():  # a pipe has no sidecars
        return
    try:
        write_atomically(about, json.dumps(record).encode() + b"\n")
    except OutputError:
        with suppress(OSError):
            about.unlink()  # it describes the table that was replaced
        raise
    write_atomically(path.with_suffix(".csvt"), b",".join(kinds.values()))
    if not path.with_suffix(".prj").exists():
        write_atomically(path.with_suffix(".prj"), projection)


def _as_text(text: str | None) -> str | None:
    """`text`, after an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if text and text.lstrip(" ").startswith(FORMULA_MARKS) else text


def _is_wgs84(projection: Path) -> bool:
    try:
        with Env():  # keeps GDAL's own messages off stderr
            return CRS.from_wkt(projection.read_text()).to_authority() in {("EPSG", "4326"), ("OGC", "CRS84")}
    except (OSError, ValueError):
        return False
