"""The contrast screen: finds the few places in a tile where a ship could be, so that the network skips open water."""

import cv2
import numpy as np

from sar_yolo.raster.planes import Window

CELL = 32  # candidates are found by the cell, which is the coarsest stride of the bundled network
CONTEXT = 2  # the cells around a candidate that the network sees with it
WIDER = 5  # and the further cells, if it is in doubt
REGION = 128  # the sea is measured in squares of this side
SAMPLES = 16  # along each side of a region
# For averages of 2 and 8 pixels a side: a candidate is this many deviations above the sea, or at most this many
# times it. The second bound lets land through, whose deviation is so large that it would hide a moored ship.
FINE, BROAD = (2, 9.0, 2.8), (8, 10.0, 2.0)
POINT = 1.3  # a single pixel must exceed the fine limit by this factor
LEAST_CONTRAST = 1.3
UNKNOWN = np.finfo(np.float32).max
WORTH_SPLITTING = 0.9  # windows that cover more of their common bounds than this are run as one


def peaks(values: np.ndarray, side: int) -> np.ndarray:
    """The highest value in each square of `side`."""
    whole = len(values) // side * side
    rows = values[:whole].reshape(-1, side, values.shape[1]).max(axis=1)
    if whole < len(values):
        rows = np.vstack([rows, values[whole:].max(axis=0)])
    return np.maximum.reduceat(rows, np.arange(0, rows.shape[1], side), axis=1)


def candidates(brightness: np.ndarray, highest: np.ndarray, step: float = 0) -> np.ndarray:
    """Which cells of [H, W] amplitude, with 0 for fill, stand out from the sea, and by more than the value `step`.

    `highest` is the cells' `peaks`.
    """
    inside = np.s_[: highest.shape[0], : highest.shape[1]]
    below, beside = (-side % REGION for side in brightness.shape)
    values = np.pad(brightness, ((0, below), (0, beside))) if below or beside else brightness
    found, reached = np.zeros(highest.shape, bool), 1
    for side, deviations, ratio in (FINE, BROAD):
        while reached < side:  # halving is OpenCV's fast case
            values, reached = cv2.resize(values, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * reached
        sea, deviation = _sea(values, REGION // side)
        limit = np.maximum((sea + deviations * deviation).clip(LEAST_CONTRAST * sea, ratio * sea), sea + step)
        # The lowest limit nearby holds, as a large ship or a coast raises its own region's.
        limit = cv2.erode(np.where(np.isnan(limit), UNKNOWN, limit), np.ones((3, 3), np.uint8))
        limit = np.where(limit < UNKNOWN, limit, 0).repeat(REGION // CELL, 0).repeat(REGION // CELL, 1)[inside]
        found |= peaks(values, CELL // side)[inside] > limit
        if side == FINE[0]:
            found |= highest > POINT * limit
    return found


def _sea(values: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Each region's median, and its deviation as the darker half shows it. NaN where it is mostly fill."""
    sample = values[:: side // SAMPLES, :: side // SAMPLES].astype(np.float32)
    rows, cols = (length // SAMPLES for length in sample.shape)
    ranked = np.sort(sample.reshape(rows, SAMPLES, cols, SAMPLES).swapaxes(1, 2).reshape(rows, cols, -1))
    count = np.count_nonzero(ranked, axis=-1, keepdims=True)
    ranks = (SAMPLES**2 - count * np.array([0.84, 0.5])).astype(int).clip(max=SAMPLES**2 - 1)
    low, middle = np.moveaxis(np.take_along_axis(ranked, ranks, axis=-1), -1, 0)
    return np.where(count[..., 0] > SAMPLES**2 / 2, middle, np.float32(np.nan)), middle - low


def windows_around(cells: np.ndarray, tile: Window) -> list[Window]:
    """Windows of `tile` that do not overlap, and hold each of its marked `cells` with some context."""
    if not cells.any():
        return []
    covered = cv2.dilate(cells.view(np.uint8), np.ones((2 * CONTEXT + 1,) * 2, np.uint8))
    while True:  # fill each group's bounds, until that joins no more groups
        stats = cv2.connectedComponentsWithStats(covered, connectivity=4)[2][1:]
        if (stats[:, 2] * stats[:, 3] == stats[:, 4]).all():
            break
        for x, y, width, height, _ in stats:
            covered[y : y + height, x : x + width] = 1
    groups, (_, _, width, height) = stats[:, :4], (bounds := cv2.boundingRect(covered))
    if stats[:, 4].sum() > WORTH_SPLITTING * width * height:
        groups = np.array([bounds])
    corners = np.hstack([groups[:, :2], groups[:, :2] + groups[:, 2:]]) * CELL + tile[:2] * 2
    return [Window(*window) for window in np.minimum(corners, tile[2:] * 2).tolist()]


def widened(window: Window, tile: Window) -> Window:
    """`window` with as much context as changes a score, inside `tile`."""
    corners = np.add(window, WIDER * CELL * np.array([-1, -1, 1, 1]))
    return Window(*corners.clip(tile[:2] * 2, tile[2:] * 2).tolist())
