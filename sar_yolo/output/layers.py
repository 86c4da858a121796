"""Tables with a geometry column, written through GDAL."""

import json
import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from sar_yolo.errors import OutputError
from sar_yolo.output.record import plain
from sar_yolo.output.ships import Ship
from sar_yolo.raster.geolocation import WGS84

TEXT, TIME, REAL, INTEGER, FLAG = "object", "datetime64[ms]", "float64", "int64", "bool"
SHIP_COLUMNS = {entry.name: REAL for entry in fields(Ship) if entry.name != "geometry"} | {
    "source": TEXT, "time": TIME, "label": TEXT, "near_shore": FLAG,
}  # fmt: skip
GDAL_UTC = 100


@contextmanager
def workshop(path: Path) -> Iterator[Path]:
    """A temporary folder to build `path` in. A failure there is reported as one of `path`."""
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        with tempfile.TemporaryDirectory(prefix="sar-yolo-") as folder:
            yield Path(folder)
    except (OSError, DataLayerError, DataSourceError) as error:
        cause = textwrap.shorten(str(error), 120)  # GDAL quotes whole SQL statements
        raise OutputError(f"{path}: cannot write: is the disk of the temporary folder full? {cause}") from error


def write_layer(
    path: Path,
    layer: str,
    rows: Sequence[Mapping[str, Any]],
    columns: Mapping[str, str],
    outline: str | None,
    **options: Any,
) -> None:
    """Add a layer to `path`. Its types are those of `columns` whatever the rows hold; `outline` keys their geometry."""
    from pyogrio import read_info
    from pyogrio.raw import write

    geometry = None
    if outline:
        shapes = shapely.from_geojson([row[outline] and json.dumps(row[outline]) for row in rows])
        geometry = shapely.to_wkb(shapes)
        options |= {"crs": WGS84, "geometry_type": "MultiPolygon"}
    write(
        str(path),
        geometry,
        [np.array([_cell(row[name], kind) for row in rows], kind) for name, kind in columns.items()],
        list(columns),
        field_mask=[np.array([row[name] is None for row in rows], bool) for name in columns],
        layer=layer,
        encoding="UTF-8",
        gdal_tz_offsets={name: np.full(len(rows), GDAL_UTC) for name, kind in columns.items() if kind == TIME},
        **options,
    )
    # GDAL leaves the index and the metadata until it closes the file, and does not report a failure then.
    stored = read_info(path, layer=layer)
    is_indexed = not outline or stored["capabilities"]["fast_spatial_filter"]
    has_metadata = options.get("dataset_metadata", {}).keys() <= (stored["dataset_metadata"] or {}).keys()
    if not (stored["features"] == len(rows) and is_indexed and has_metadata):
        raise OSError(f"its layer {layer} was left incomplete")


def _cell(value: Any, kind: str) -> Any:
    if kind == TIME and value:
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return plain(value) if kind == TEXT else value
