"""A result as a GeoPackage: the ships, the footprints searched, and any failures, each a layer."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from sar_yolo.errors import UsageError
from sar_yolo.files import write_atomically
from sar_yolo.output.layers import INTEGER, SHIP_COLUMNS, TEXT, TIME, workshop, write_layer
from sar_yolo.output.ships import Ship

LAYERS = {"ships", "searches", "failures"}
SEARCH_COLUMNS = {
    "source": TEXT, "time": TIME, "height": INTEGER, "width": INTEGER, "band": TEXT, "unit": TEXT,
    "fingerprint": TEXT, "pixel_footprint": TEXT, "ships": INTEGER,
}  # fmt: skip


def check_geopackage(path: Path) -> None:
    """Refuse to replace a database that holds more than an earlier result, or that has changes pending."""
    target = path.resolve()
    if any(log.is_file() and log.stat().st_size for log in (Path(f"{target}-wal"), Path(f"{target}-journal"))):
        raise UsageError(f"{path}: another program is changing it; close it there, or choose another name")
    try:
        with closing(sqlite3.connect(f"{target.as_uri()}?immutable=1", uri=True)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')").fetchall()
    except sqlite3.Error:  # not a database, so it has no layers to lose
        return
    if others := sorted({name for (name,) in tables if not name.startswith(("gpkg_", "rtree_", "sqlite_"))} - LAYERS):
        raise UsageError(f"{path}: replacing it would lose its other layers ({', '.join(others)}); choose another name")


def save_geopackage(path: Path, ships: Iterable[Ship], record: dict[str, Any]) -> None:
    metadata = {
        f"sar_yolo_{key}": value if isinstance(value, str) else json.dumps(value)
        for key, value in (record["provenance"] or {}).items()
        if value is not None
    }
    searches = [
        search
        | dict(zip(("height", "width"), search["shape"], strict=True))
        | {"pixel_footprint": search["pixel_footprint"] and json.dumps(search["pixel_footprint"])}
        for search in record["searches"]
    ]
    with workshop(path) as folder:
        draft = folder / "draft.gpkg"
        write_layer(
            draft, "ships", [vars(ship) for ship in ships], SHIP_COLUMNS, "geometry",
            dataset_metadata=metadata, dataset_options={"VERSION": "1.2"},  # GDAL before 3.7 warns of later ones
        )  # fmt: skip
        write_layer(draft, "searches", searches, SEARCH_COLUMNS, "footprint")
        if record["failures"]:
            write_layer(draft, "failures", record["failures"], {"source": TEXT, "cause": TEXT}, None)
        write_atomically(path, draft.read_bytes())
