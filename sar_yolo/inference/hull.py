"""Measures a hull from its pixels. The detector's box only says where to look."""

from typing import NamedTuple

import cv2
import numpy as np

from sar_yolo.inference.boxes import centres
from sar_yolo.raster.planes import Window

LARGEST = 48  # pixels along a box; a larger one is averaged down, which also calms its speckle
SIDELOBE = 0.3  # d pixels along its row or column, a scatterer still gives this share of its amplitude, over d
ABOVE_SEA = 2.5  # an amplitude, over the sea's, that speckle seldom reaches
ABOVE_LAND = 1.3  # the same over the bright part of the surroundings, which may be a quay
EDGE = 0.4  # the outline is where the amplitude falls to this share of the hull's median
THIN = 0.3  # what is narrower than this share of the hull is a sidelobe or a mooring
END_BLUR, SIDE_BLUR = 2.5, 4.0  # pixels that the radar's resolution adds to a length, and in quadrature to a width
BEAM = 1 / 7  # a slim hull's width over its length; stands for a width that the radar does not resolve
BEARINGS = np.radians(np.arange(0, 180, 3))
ALONG, ACROSS = 64, 40  # samples on each side of the centre, once the hull is turned upright


class Hull(NamedTuple):
    """Sizes in true metres, and the axis clockwise from true north, from 0 up to 180."""

    length_m: float
    width_m: float
    axis_deg: float


def chip_window(box: np.ndarray, shape: tuple[int, int]) -> Window:
    """The pixels that `measure_hull` wants for `box`, in a scene of `shape`."""
    return window_around(box, 4 + 2 * _slack(box), shape)


def window_around(box: np.ndarray, margin: float, shape: tuple[int, ...]) -> Window:
    """`box` and `margin` pixels all round it, inside `shape`."""
    corners = np.rint(np.add(box[:4], (-margin, -margin, margin, margin)))
    return Window(*corners.clip(0, shape[::-1] * 2).astype(int).tolist())


def measure_hull(amplitude: np.ndarray, box: np.ndarray, metres: np.ndarray) -> Hull | None:
    """The hull in `box`, or None if nothing there stands out from the sea.

    Args:
        amplitude: [H, W] linear amplitude at any gain, or display values, with NaN for fill.
        box: (x0, y0, x1, y1) in the pixels of `amplitude`.
        metres: [2, 2], whose columns are the (east, north) metres of a step in x and in y.
    """
    box = np.asarray(box[:4], float)
    x0, y0, x1, y1 = window_around(box, _slack(box), amplitude.shape)
    valid = np.isfinite(amplitude)
    values = np.where(valid, amplitude, 0)
    inside = values[y0:y1, x0:x1]
    if not inside.size or not (peak := inside.max()) > 0 or not abs(np.linalg.det(metres)) > 0:
        return None
    values = (values / peak).astype(np.float32)  # so that no gain overflows as power
    sea = _quantile(values[valid], 0.35)
    valid[y0:y1, x0:x1] = False
    chip, zoom = _shrunk(_without_sidelobes(values)[y0:y1, x0:x1])
    edge = _edge(chip, sea, _quantile(values[valid], 0.85) if valid.any() else sea)
    if edge is None:
        return None

    steps = metres * zoom
    centre = (centres(box) - (x0, y0)) / zoom - 0.5
    diagonal = np.hypot(*(np.hypot(*steps) * chip.shape[::-1]))
    beam = max(BEAM * np.hypot(*(np.hypot(*metres) * (box[2:] - box[:2]))), 2 * np.hypot(*steps).max())
    rows, cols = np.nonzero(chip > edge)
    points = (np.column_stack([cols, rows]) - centre) @ steps.T
    bearing = _bearing(points, np.minimum(chip[rows, cols] / edge - 1, 1), 0.4 * beam)

    frame = np.array([[np.sin(bearing), np.cos(bearing)], [np.cos(bearing), -np.sin(bearing)]])
    step = diagonal / (2 * ALONG)
    to_chip = np.linalg.solve(steps, frame)  # [2, 2] pixels in a metre along and across the hull
    matrix = np.column_stack([to_chip * step, centre - to_chip @ (ALONG * step, ACROSS * step)])
    size = 2 * ALONG + 1, 2 * ACROSS + 1
    solid = cv2.warpAffine(chip, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP) > edge
    if not solid.any():
        return None
    pixel = 1 / np.hypot(*(to_chip * zoom[:, None])) / step  # samples in a pixel, along and across
    seen_length, seen_width = _extent(solid, beam / step, 2 * _slack(box) * pixel[1])

    # No image is blurred by more than its ships are wide, which tells one that was averaged from a finer one.
    length = max(seen_length - min(END_BLUR, 0.5 * seen_width / pixel[1]) * pixel[0], seen_length / 2)
    width = np.clip(np.sqrt(max(seen_width**2 - (SIDE_BLUR * pixel[1]) ** 2, 0)), BEAM * length, length)
    return Hull(float(length * step), float(width * step), float(np.degrees(bearing) + 180) % 180)


def _slack(box: np.ndarray) -> float:
    """How many pixels a hull may stick out of its box."""
    return 1 + 0.05 * max(box[2] - box[0], box[3] - box[1])


def _quantile(values: np.ndarray, share: float) -> float:
    """A tenth of the cost of `np.quantile` on a small array."""
    return float(np.sort(values, axis=None)[int(share * values.size)])


def _without_sidelobes(amplitude: np.ndarray) -> np.ndarray:
    """Subtract the power that each scatterer throws along its row and its column."""
    distance = np.abs(np.arange(-24, 25, dtype=np.float32))
    kernel = (distance > 1) * (SIDELOBE / distance.clip(1)) ** 2
    power = amplitude**2
    spilt = sum(cv2.filter2D(power, -1, k, borderType=cv2.BORDER_CONSTANT) for k in (kernel[None], kernel[:, None]))
    return np.sqrt(np.maximum(power - spilt, power / 50))  # not all of it: the hull may lie along the same row


def _shrunk(chip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`chip` at no more than the largest size, and how many of its pixels, in x and y, make a new one."""
    size = np.minimum(chip.shape[::-1], LARGEST)
    return cv2.resize(chip, size.tolist(), interpolation=cv2.INTER_AREA), chip.shape[::-1] / size


def _edge(chip: np.ndarray, sea: float, land: float) -> float | None:
    """The amplitude of the outline: a share of the median inside it, and above the sea and any quay."""
    ranked = np.sort(chip, axis=None)
    peak, bright = ranked[-1], ranked[int(0.95 * ranked.size)]
    if not peak > 1.5 * sea:
        return None
    floor = edge = max(min(ABOVE_SEA * sea, (sea + peak) / 2), min(ABOVE_LAND * land, 0.6 * bright), peak / 100)
    for _ in range(2):  # more would climb to the one bright scatterer of a dim ship
        edge = max(floor, EDGE * ranked[(ranked.searchsorted(edge) + ranked.size) // 2])
    return float(edge)


def _bearing(points: np.ndarray, weights: np.ndarray, reach: float) -> float:
    """The bearing of the fullest strip through the origin, refined by the moments of the [N, 2] points in it."""
    nearness = np.exp(-0.5 * (points @ [np.cos(BEARINGS), -np.sin(BEARINGS)] / reach).astype(np.float32) ** 2)
    mass = weights * nearness[:, (weights @ nearness).argmax()] + 1e-12
    offsets = points - mass @ points / mass.sum()
    (east, both), (_, north) = offsets.T * mass @ offsets
    return float(np.arctan2(2 * both, north - east) / 2)


def _extent(solid: np.ndarray, beam: float, lopsided: float) -> tuple[float, float]:
    """The length and width, in samples, of the bar that runs along the middle rows of a mask.

    A gap parts it from a neighbour. From a quay there is none, so one side may be only `lopsided` further out.
    """
    filled = solid.sum(axis=1)
    keel = (filled * np.exp(-0.5 * (np.arange(-ACROSS, ACROSS + 1) / beam) ** 2)).argmax()
    gaps = np.flatnonzero(np.concatenate([[True], filled < filled[keel] / 2, [True]]))
    after = gaps.searchsorted(keel + 1)
    first, last = gaps[after - 1], gaps[after] - 2
    reach = max(int(min(ACROSS - first, last - ACROSS) + lopsided), abs(keel - ACROSS))
    first, last = max(first, ACROSS - reach), min(last, ACROSS + reach)
    widths = solid[first : last + 1].sum(axis=0)
    stations = np.flatnonzero(widths >= THIN * _quantile(widths[widths > 0], 0.5))
    return float(np.ptp(stations) + 1), float(last - first + 1)
