"""Scales amplitude to 8 bits relative to the local sea."""

import cv2
import numpy as np

from sar_yolo.card import Scaling

SAMPLES_PER_CELL = 32  # along each side


def scale_to_sea(amplitude: np.ndarray, scaling: Scaling, part: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
    """Map [H, W] float32 amplitude, NaN for fill, to uint8 with the sea at `scaling.level` and fill at 0.

    The sea is estimated at the corners of a grid of cells, each from the four cells around it, and interpolated
    between them. A pixel's value therefore depends on its own cell and the eight around it, and on nothing else.
    Only the `part` of the result is worked out and returned.
    """
    cell, step = scaling.cell, max(scaling.cell // SAMPLES_PER_CELL, 1)
    height, width = amplitude.shape
    rows, cols, side = -(-height // cell), -(-width // cell), cell // step
    sample = amplitude[::step, ::step]
    padded = np.full(((rows + 2) * side, (cols + 2) * side), np.inf, np.float32)
    padded[side : side + sample.shape[0], side : side + sample.shape[1]] = np.where(sample > 0, sample, np.inf)

    (y0, y1, _), (x0, x1, _) = part[0].indices(height), part[1].indices(width)
    corners = np.s_[y0 // cell : -(-y1 // cell) + 1, x0 // cell : -(-x1 // cell) + 1]
    around = np.lib.stride_tricks.sliding_window_view(padded, (2 * side, 2 * side))[::side, ::side][corners]
    ranked = np.sort(around.reshape(*around.shape[:2], -1))  # fill sorts last
    rank = (np.count_nonzero(ranked < np.inf, axis=-1, keepdims=True) * scaling.quantile).astype(int)
    gain = np.nan_to_num(scaling.level / np.take_along_axis(ranked, rank, axis=-1)[..., 0])

    # `resize` puts its samples at cell centres, half a cell in from where the corners belong.
    spread = cv2.resize(gain, None, fx=cell, fy=cell, interpolation=cv2.INTER_LINEAR)
    scaled = amplitude[part] * spread[cell // 2 + y0 % cell :, cell // 2 + x0 % cell :][: y1 - y0, : x1 - x0]
    cv2.patchNaNs(scaled, 0)
    return cv2.convertScaleAbs(scaled.clip(0, 255, out=scaled))
