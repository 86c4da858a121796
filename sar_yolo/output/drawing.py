"""A result as a PNG: one scene with its boxes drawn."""

import json
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sar_yolo.errors import UsageError
from sar_yolo.files import check_not_input, write_atomically
from sar_yolo.output.pictures import LARGEST_SIDE, photograph, scene_boxes, searched_window
from sar_yolo.output.record import Search
from sar_yolo.output.ships import Ship
from sar_yolo.raster.mosaic import Mosaic

YELLOW = (60, 210, 255)  # blue, green, red
SMALLEST_BOX = 8  # in a reduced picture
HEADER_BYTES = 33  # the signature and the IHDR chunk


def save_png(path: Path, ships: Iterable[Ship], search: Search, record: dict[str, Any]) -> None:
    if search.origin is None:
        raise UsageError(f"{path}: this result no longer has the pixels to draw on; search its source again")
    raster = search.origin.raster
    sources = raster.paths if isinstance(raster, Mosaic) else [raster]
    check_not_input(path, (file for file in sources if isinstance(file, Path)))
    (pixels, view, step), _ = photograph(search.origin, searched_window(search), LARGEST_SIDE, np.empty((0, 4)))
    canvas = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    kept = set(map(id, ships))
    boxes = (scene_boxes(search)[[id(ship) in kept for ship in search.ships]] - np.tile(view[:2], 2)) / step
    margins = np.maximum(SMALLEST_BOX * (step > 1) - (boxes[:, 2:] - boxes[:, :2]), 0) / 2
    for x0, y0, x1, y1 in (boxes + np.hstack([-margins, margins])).round().astype(int).tolist():
        cv2.rectangle(canvas, (x0, y0), (x1 - 1, y1 - 1), YELLOW, 1 + max(pixels.shape) // 1500)
    image = cv2.imencode(".png", canvas)[1].tobytes()
    text = b"tEXtsar_yolo\0" + json.dumps(record | {"window": view, "step": step}).encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    write_atomically(path, image[:HEADER_BYTES] + chunk + image[HEADER_BYTES:])
