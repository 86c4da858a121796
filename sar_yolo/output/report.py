"""A result as one HTML page that needs nothing else. Its layout, style and script are the files beside this one."""

import base64
import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np
import shapely

from sar_yolo.errors import RasterError
from sar_yolo.files import write_atomically
from sar_yolo.output.pictures import LARGEST_SIDE, Picture, photograph, scene_boxes, searched_window
from sar_yolo.output.record import Search, plain
from sar_yolo.output.ships import Ship

log = logging.getLogger(__name__)

MOST_SHIPS = 10_000
OVERVIEW_PIXELS = 50_000_000  # shared by all scenes
SMALLEST_OVERVIEW = 128
COLUMNS = {
    "score": ("Score", "{:.2f}"), "label": ("Class", "{}"), "length_m": ("Length", "{:.0f} m"),
    "width_m": ("Width", "{:.0f} m"), "axis_deg": ("Axis", "{:.0f}°"), "lat": ("Lat", "{:.4f}"),
    "lon": ("Lon", "{:.4f}"), "x0": ("x0", "{:.0f}"), "y0": ("y0", "{:.0f}"), "near_shore": ("Near shore", "{}"),
    "source": ("Source", "{}"),
}  # fmt: skip


def save_report(path: Path, ships: Iterable[Ship], searches: Sequence[Search], record: dict[str, Any]) -> None:
    ranked = sorted(ships, key=lambda ship: -ship.score)
    listed = ranked[:MOST_SHIPS]
    rows = {id(ship): plain({key: getattr(ship, key) for key in COLUMNS}) for ship in listed}
    searches = [*searches, *_stand_ins(listed, searches)]
    side = int(np.clip((OVERVIEW_PIXELS / max(len(searches), 1)) ** 0.5, SMALLEST_OVERVIEW, LARGEST_SIDE))
    scenes = [_scene(number, search, side, rows) for number, search in enumerate(searches)]
    table = list(rows.values())
    crops = [row.pop("image", None) for row in table]

    unwanted = {"x0", "y0"} if table and all(row["lon"] is not None for row in table) else set()
    if len(scenes) < 2 and len({row["source"] for row in table}) < 2:
        unwanted.add("source")
    columns = {key: COLUMNS[key] for key in COLUMNS if key not in unwanted and any(r[key] is not None for r in table)}

    layout, style, script = (
        (files(__package__) / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "json": lambda value: json.dumps(value, ensure_ascii=False),
        "sha256": lambda text: "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
        "name": lambda source: Path(source).name or source if source else "array",
    }
    page = environment.from_string(layout).render(
        record, style=style, script=script, total=len(ranked), ships=table, crops=crops, columns=columns, scenes=scenes
    )
    write_atomically(path, page.encode())


def _stand_ins(ships: Sequence[Ship], searches: Sequence[Search]) -> Iterable[Search]:
    """A search without pixels for each source whose ships have come without theirs."""
    known = {id(ship) for search in searches for ship in search.ships}
    strays: dict[str | None, list[Ship]] = {}
    for ship in ships:
        if id(ship) not in known:
            strays.setdefault(ship.source, []).append(ship)
    for source, group in strays.items():
        height, width = (np.max([(ship.y1, ship.x1) for ship in group], axis=0).astype(int) + 1).tolist()
        yield Search(source=source, shape=(height, width), band="", unit="", ships=group)


def _scene(number: int, search: Search, side: int, rows: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """What the page shows of a scene. Adds their box and crop to the `rows` of its ships."""
    own = [rows[id(ship)] for ship in search.ships if id(ship) in rows]
    boxes = scene_boxes(search)[[id(ship) in rows for ship in search.ships]]
    for row, box in zip(own, boxes.round(2).tolist(), strict=True):
        row |= {"scene": number, "box": box}
    view = searched_window(search)
    areas = shapely.get_parts(search.pixel_footprint and shapely.geometry.shape(search.pixel_footprint))
    outline = [shapely.get_coordinates(ring).round(1).tolist() for ring in shapely.get_rings(areas)]
    scene = {"source": plain(search.source), "ships": len(own), "view": view, "outline": outline}
    if search.origin is None:
        return scene
    try:
        overview, crops = photograph(search.origin, view, side, boxes)
    except RasterError as error:
        log.warning("%s; the report has no picture of it", error)
        return scene
    for row, crop in zip(own, crops, strict=True):
        row |= {"crop": crop.window, "image": _data_url(crop, 92)}
    return scene | {"step": overview.step, "image": _data_url(overview, 80)}


def _data_url(picture: Picture, quality: int) -> str:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    jpeg = cv2.imencode(".jpg", picture.pixels, options)[1].tobytes()
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
