"""Scales amplitude to 8 bits relative to the local sea."""

import cv2
import numpy as np

from sar_yolo.card import Scaling

SAMPLES_PER_CELL = 32  # along each side


def sampling_step(scaling: Scaling) -> int:
    """The sea is estimated from pixels this far apart."""
    return max(scaling.cell // SAMPLES_PER_CELL, 1)


def scale_to_sea(
    amplitude: np.ndarray, scaling: Scaling, surroundings: tuple[np.ndarray, tuple[int, int]] | None = None
) -> np.ndarray:
    """Map [H, W] float32 amplitude, NaN for fill, to uint8 with the sea at `scaling.level` and fill at 0.

    The sea is estimated at the corners of a grid of cells, each from the four cells around it, and interpolated
    between them. A pixel's value therefore depends on its own cell and the eight around it, and on nothing else.
    For a part of an image, `surroundings` gives those cells' samples, and the part's (x, y) among their pixels.
    """
    cell, step, (height, width) = scaling.cell, sampling_step(scaling), amplitude.shape
    sample, (x, y) = surroundings or (amplitude[::step, ::step], (0, 0))
    side = cell // step
    rows, cols = (-(-length // side) for length in sample.shape)
    padded = np.full(((rows + 2) * side, (cols + 2) * side), np.inf, np.float32)
    np.copyto(padded[side : side + sample.shape[0], side : side + sample.shape[1]], sample, where=sample > 0)

    corners = np.s_[y // cell : -(-(y + height) // cell) + 1, x // cell : -(-(x + width) // cell) + 1]
    around = np.lib.stride_tricks.sliding_window_view(padded, (2 * side, 2 * side))[::side, ::side][corners]
    ranked = np.sort(around.reshape(*around.shape[:2], -1))  # fill sorts last
    rank = (ranked < np.inf).sum(axis=-1, keepdims=True, dtype=np.int32) * scaling.quantile
    gain = np.nan_to_num(scaling.level / np.take_along_axis(ranked, rank.astype(int), axis=-1)[..., 0])

    # `resize` puts its samples at cell centres, half a cell in from where the corners belong.
    across = cv2.resize(gain, None, fx=cell, fy=1, interpolation=cv2.INTER_LINEAR)[:, cell // 2 + x % cell :][:, :width]
    scaled = cv2.resize(across, None, fx=1, fy=cell, interpolation=cv2.INTER_LINEAR)[cell // 2 + y % cell :][:height]
    scaled *= amplitude
    cv2.patchNaNs(scaled, 0)
    return cv2.convertScaleAbs(scaled.clip(0, 255, out=scaled))
