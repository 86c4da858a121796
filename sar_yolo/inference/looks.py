"""Runs the network on tiles that are in memory. It reads no file, so any thread may do it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import shapely

from sar_yolo.inference import screen
from sar_yolo.inference.boxes import area, centred_in, intersection, suppress, vote
from sar_yolo.inference.runtime import Runtime, padded_to
from sar_yolo.inference.tiles import Tile
from sar_yolo.raster.planes import Window
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Scene

VOTERS = 0.05  # boxes down to this score help to place a better one, whatever the threshold
DOUBTFUL, SMALL_WINDOW = 0.55, 400**2  # a near miss has this share of the threshold; pixels
DISPLAY_STEP = 12  # in an 8-bit image, a smaller step from a black sea is noise
THINNEST = 64  # as `Deployed` pads, which a stored export may not
COLUMNS = 7  # x0, y0, x1, y1, score, class, and the IoU above which a box suppresses another


@dataclass(frozen=True)
class Look:
    """The [N, 7] boxes in a tile, in the scene's pixels, and the part of the tile that holds data."""

    tile: Tile
    boxes: np.ndarray
    area: shapely.Geometry


@dataclass(frozen=True)
class Looker:
    """`limit` keeps only that many candidates of a window, for scoring at a threshold that most anchors pass."""

    runtime: Runtime
    conf: float
    limit: int | None = None

    def look(self, scene: Scene, tiles: Sequence[Tile], dense: bool) -> list[Look]:
        areas, windows = zip(*(_plan(scene, tile, dense) for tile in tiles), strict=True)
        places = [(tile, window) for tile, some in zip(tiles, windows, strict=True) for window in some]
        lenient = self if dense else replace(self, conf=self.conf * DOUBTFUL)
        found = lenient._see(scene, [window for _, window in places])

        # A score depends a little on how much sea is in view, so a near miss in a small window gets a wider look.
        again = {
            index: screen.widened(window, tile.window)
            for index, (tile, window) in enumerate(places)
            if area(np.array(window)) < SMALL_WINDOW and self._has_near_miss(found[index])
        }
        for index, boxes in zip(again, self._see(scene, list(again.values())), strict=True):
            found[index] = boxes[centred_in(boxes, np.array(places[index][1]))]
        sure = (boxes[boxes[:, 4] >= self.conf] for boxes in found)
        return [
            Look(tile, np.concatenate([np.empty((0, COLUMNS)), *islice(sure, len(some))]), searched)
            for tile, searched, some in zip(tiles, areas, windows, strict=True)
        ]

    def _has_near_miss(self, boxes: np.ndarray) -> bool:
        """Whether a box is under the threshold, and is not just a part of one that is over it."""
        is_sure = boxes[:, 4] >= self.conf
        near, sure = boxes[~is_sure, None], boxes[is_sure]
        return bool((intersection(near, sure).sum(axis=1) < area(near[:, 0]) / 2).any())

    def _see(self, scene: Scene, windows: Sequence[Window]) -> list[np.ndarray]:
        """The boxes in each window, in the scene's pixels."""
        found = self.run([scene.read(window) for window in windows])
        return [boxes + np.pad(w[:2] * 2, (0, COLUMNS - 4)) for boxes, w in zip(found, windows, strict=True)]

    def run(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The merged boxes in each uint8 image. Images of one shape go through the network together."""
        found = [np.empty((0, COLUMNS)) for _ in images]
        alike = defaultdict(list)
        for index, pixels in enumerate(images):
            if pixels.any():
                alike[pixels.shape].append(index)
        for shape, indices in alike.items():
            batch = np.divide([images[index] for index in indices], 255, dtype=np.float32)[:, None]
            batch = padded_to(batch, (1, 1, THINNEST, THINNEST))
            for index, output in zip(indices, self.runtime(batch), strict=True):
                found[index] = self._boxes(output, shape)
        return found

    def _boxes(self, output: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        card = self.runtime.card
        end = 4 + len(card.names)
        best = output[4:end].max(axis=0)
        if not (best >= self.conf).any():
            return np.empty((0, COLUMNS))
        chosen = np.flatnonzero(best >= min(self.conf, VOTERS))
        if self.limit and len(chosen) > self.limit:
            chosen = np.argpartition(-best, self.limit)[: self.limit]
        rows = output[:, chosen].T.astype(float)
        centres, halves = rows[:, :2], rows[:, 2:4] / 2
        corners = np.hstack([centres - halves, centres + halves]).clip(0, shape[::-1] * 2)
        tolerance = rows[:, end:].max(axis=1, initial=card.iou)  # adaptive NMS: looser where ships are dense
        boxes = np.column_stack([corners, best[chosen], rows[:, 4:end].argmax(axis=1), tolerance])
        boxes = boxes[(corners[:, 2:] > corners[:, :2]).all(axis=1)]
        return vote(suppress(boxes[boxes[:, 4] >= self.conf]), boxes[boxes[:, 4] >= VOTERS])


def data_area(scene: Scene, window: Window, highest: np.ndarray | None = None) -> shapely.Geometry:
    """The cells of `window` that hold more than fill. `highest` is their peaks, if those are known."""
    has_data = (screen.peaks(scene.brightness(window), screen.CELL) if highest is None else highest) > 0
    if has_data.all():
        return shapely.box(*window)
    rows, edges = np.nonzero(np.diff(has_data, axis=1, prepend=False, append=False))
    runs = np.column_stack([edges[::2], rows[::2], edges[1::2], rows[::2] + 1]) * screen.CELL + window[:2] * 2
    return shapely.box(*window).intersection(shapely.union_all(shapely.box(*runs.T)))


def _plan(scene: Scene, tile: Tile, dense: bool) -> tuple[shapely.Geometry, list[Window]]:
    """The part of `tile` that holds data, and the windows that the network must see."""
    window = tile.window
    brightness = scene.brightness(window)
    highest = screen.peaks(brightness, screen.CELL)
    searched = data_area(scene, window, highest)
    if dense or searched.is_empty:
        return searched, [] if searched.is_empty else [window]
    cells = screen.candidates(brightness, highest, DISPLAY_STEP if scene.unit is Unit.DISPLAY else 0)
    # A window that lies all in the overlap is another tile's to run.
    inset = (screen.CONTEXT - 1) * screen.CELL
    return searched, [part for part in screen.windows_around(cells, window) if tile.may_own(part, inset)]
