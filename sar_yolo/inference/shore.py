"""Decides which detections are near the shore, and which are on land."""

from typing import NamedTuple

import cv2
import numpy as np

from sar_yolo.inference.boxes import centres
from sar_yolo.inference.hull import window_around
from sar_yolo.raster.land import Land, LandPolygons
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Scene

CELL, CELLS_ALONG = 4, 12  # pixels are averaged in cells of this side, or so many to a box if that is more
AROUND, BESIDE = 14, 4  # cells from the box: all that is looked at, and where the water must start
FLAT = 0.1  # in log amplitude, about 0.9 dB: what is left of speckle in 3 × 3 cells
ALONE = 1.8  # a hull this far above what is beside it, 16 dB, needs no other sign of water
ALONE_IN_DISPLAY = 1.0  # a display image clips its hulls
BANK, CHANNEL = 0.5, 0.01  # between banks this much brighter, 4 dB, a flat patch of this share is a channel
FEWEST_CELLS = 30
AFLOAT = 0.05  # the share of a box that must lie outside a user's polygons
GRID = np.stack(np.meshgrid(*[np.linspace(1 / 16, 15 / 16, 8)] * 2), axis=-1).reshape(-1, 2)


class Shore(NamedTuple):
    """[N] flags for the boxes, in their order."""

    near_shore: np.ndarray
    keep: np.ndarray


def judge_shore(scene: Scene, boxes: np.ndarray, land: Land) -> Shore:
    """Judge [N, 4+] pixel boxes in a scene that has a georeference.

    A user's polygons are the authority. The bundled map calls ports, rivers and lakes land, so the pixels must agree.
    """
    if scene.georeference is None:
        raise ValueError("a scene with no georeference has no shore")
    starts, sizes = boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]
    lonlat = scene.georeference.locate(centres(boxes))
    near = land.is_near(lonlat)
    suspects = np.flatnonzero(near)[land.covers(lonlat[near])]
    keep = np.ones(len(boxes), bool)
    if isinstance(land, LandPolygons):
        samples = scene.georeference.locate(starts[suspects, None] + sizes[suspects, None] * GRID)
        keep[suspects] = (~land.covers(samples.reshape(-1, 2))).reshape(-1, len(GRID)).mean(axis=1) > AFLOAT
    else:
        for index in suspects[boxes[suspects, 1].argsort()]:  # top to bottom, as files are stored
            keep[index] = may_be_afloat(scene, boxes[index, :4])
    return Shore(near, keep)


def may_be_afloat(scene: Scene, box: np.ndarray) -> bool:
    """False if the pixels show no water at `box`. Water is darker than a hull, and flat but for its speckle."""
    cell = int(max(CELL, max(box[2:] - box[:2]) / CELLS_ALONG))
    window = window_around(box, AROUND * cell, scene.shape)
    cols, rows = (window.x1 - window.x0) // cell, (window.y1 - window.y0) // cell
    if rows * cols < FEWEST_CELLS:
        return True
    amplitude = scene.amplitude(window)[: rows * cell, : cols * cell]
    cells = cv2.resize(amplitude, (cols, rows), interpolation=cv2.INTER_AREA)
    hull, beside = (
        np.s_[y0:y1, x0:x1]
        for x0, y0, x1, y1 in (window_around((box - window[:2] * 2) / cell, by, cells.shape) for by in (0.5, BESIDE))
    )
    around = np.isfinite(cells)
    peak = cells[hull].max(initial=0, where=around[hull])
    if not peak > 0:
        return True
    # Log amplitude under the hull's. The floor keeps the few grey levels of a black sea from counting as texture.
    level = cv2.blur(np.log(np.where(around, cells / peak, 1).clip(0) + 0.01), (3, 3))
    around[hull] = False
    if (count := around.sum()) < FEWEST_CELLS:
        return True

    dark = np.sort(level[beside], axis=None)[level[beside].size // 10]
    alike = np.sort(level[np.abs(level - dark) < 2 * FLAT])
    flat = around & (np.abs(level - alike[alike.size // 2]) < FLAT)
    regions = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)[1]
    areas = np.bincount(regions[flat], minlength=1)
    water = areas[regions[beside]].max() / count
    bank = np.sort(level[around])[int(0.75 * count)] - dark
    alone = ALONE_IN_DISPLAY if scene.unit is Unit.DISPLAY else ALONE
    # The more of the surroundings is flat, the less the hull need stand out.
    return bool(-dark >= alone * (1 - water) or (bank > BANK and water > CHANNEL))
