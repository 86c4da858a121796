"""A scene for the eye: an overview and a crop of each ship, from one pass down it in strips."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely

from sar_yolo.inference.boxes import centres
from sar_yolo.output.record import Origin, Search
from sar_yolo.raster.planes import Window
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import Scene, open_scene

LARGEST_SIDE = 4096
STRIP_PIXELS = 1 << 22
SMALLEST_CROP, LARGEST_CROP = 48, 1024
CROP_PIXELS = 100_000_000  # shared by a scene's crops; past that the largest are reduced


class Picture(NamedTuple):
    """The uint8 pixels of a window, each for `step` × `step` of the scene's. The last ones can overhang it."""

    pixels: np.ndarray
    window: Window
    step: int


def scene_boxes(search: Search) -> np.ndarray:
    """[N, 4] boxes of a search's ships, in its scene's pixels."""
    if search.boxes is not None:
        return search.boxes[:, :4].astype(float)
    return np.array([(ship.x0, ship.y0, ship.x1, ship.y1) for ship in search.ships], float).reshape(-1, 4)


def searched_window(search: Search) -> Window:
    """The part of a scene that holds its footprint and its ships."""
    height, width = search.shape
    area = search.pixel_footprint and shapely.geometry.shape(search.pixel_footprint)
    if not area:
        return Window(0, 0, width, height)
    boxes = np.vstack([area.bounds, scene_boxes(search)])
    return _clipped(boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0), search.shape)


def photograph(origin: Origin, view: Window, side: int, boxes: np.ndarray) -> tuple[Picture, list[Picture]]:
    """`view` reduced to at most `side` pixels a side, and a crop round each of the [N, 4] `boxes`."""
    with open_scene(origin.raster, origin.scaling, origin.band, origin.unit) as scene:
        windows = [_surroundings(box, scene.shape) for box in boxes]
        sides, largest = np.array([_step(window, 1) for window in windows]), LARGEST_CROP
        while largest > SMALLEST_CROP and (sides.clip(max=largest) ** 2).sum() > CROP_PIXELS:
            largest //= 2
        waiting = sorted(range(len(windows)), key=lambda index: -windows[index].y1)
        crops, strips, step = {}, [], _step(view, side)
        for strip in _strips(view, step):
            strips.append(_reduced(scene, strip, step))
            # Each crop is read while its rows are still in GDAL's cache.
            while waiting and min(windows[waiting[-1]].y1, view.y1) <= strip.y1:
                index = waiting.pop()
                crops[index] = _crop(scene, windows[index], largest)
        overview = Picture(_toned(np.vstack(strips), scene.unit), view, step)
    return overview, [crops[index] for index in range(len(windows))]


def _clipped(low: np.ndarray, high: np.ndarray, shape: tuple[int, int]) -> Window:
    """The whole pixels of a scene from `low` to `high`, and at least one."""
    size = np.array(shape[::-1])
    start = np.floor(low).clip(0, size - 1)
    return Window(*map(int, start), *map(int, np.ceil(high).clip(start + 1, size)))


def _surroundings(box: np.ndarray, shape: tuple[int, int]) -> Window:
    side = np.ceil(max(1.4 * (box[2:] - box[:2]).max(), SMALLEST_CROP))
    corner = np.round(centres(box) - side / 2)
    return _clipped(corner, corner + side, shape)


def _step(window: Window, side: int) -> int:
    return -(-max(window.x1 - window.x0, window.y1 - window.y0) // side)


def _strips(window: Window, step: int) -> list[Window]:
    rows = max(STRIP_PIXELS // (window.x1 - window.x0) // step, 1) * step
    return [window._replace(y0=y, y1=min(y + rows, window.y1)) for y in range(window.y0, window.y1, rows)]


def _crop(scene: Scene, window: Window, side: int) -> Picture:
    step = _step(window, side)
    amplitude = np.vstack([_reduced(scene, strip, step) for strip in _strips(window, step)])
    return Picture(_toned(amplitude, scene.unit), window, step)


def _reduced(scene: Scene, window: Window, step: int) -> np.ndarray:
    """The root mean square of each `step` × `step` amplitudes, which keeps a small ship bright. Fill is 0."""
    amplitude = np.fmax(scene.amplitude(window), np.float32(0))
    if step == 1:
        return amplitude
    rows, cols = (-(-length // step) for length in amplitude.shape)
    below, right = rows * step - amplitude.shape[0], cols * step - amplitude.shape[1]
    padded = cv2.copyMakeBorder(amplitude, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return np.sqrt(cv2.resize(cv2.multiply(padded, padded, padded), (cols, rows), interpolation=cv2.INTER_AREA))


def _toned(amplitude: np.ndarray, unit: Unit) -> np.ndarray:
    """uint8 pixels with the sea dark grey, land mid grey, and ships short of white. A display image stays as it is."""
    if unit is Unit.DISPLAY:
        return amplitude.round().astype(np.uint8)
    data = amplitude[amplitude > 0]
    sea = float(np.quantile(data[:: data.size // 100_000 + 1], 0.3, method="lower")) if data.size else 1.0
    with np.errstate(all="ignore"):
        return np.nan_to_num(255.5 / (1 + 6 * (sea / amplitude) ** 1.3), copy=False).astype(np.uint8)
