"""Real ships and real land, cut out of the training images to be used again elsewhere."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from sar_yolo.datasets.outlines import bounds
from sar_yolo.datasets.pixels import Loaded
from sar_yolo.inference.boxes import intersection

STEP = 8  # land and water are told apart in averages of this many pixels a side
LAND_PATCH = 12  # the least side of a patch of land, in those steps
PATCHES = 4  # from one image


@dataclass(frozen=True)
class Cutout:
    """An object's [H, W] echo above the sea, from 0 to 1, with its [K, 2] outline in those pixels."""

    echo: np.ndarray
    outline: np.ndarray
    label: int

    @cached_property
    def axes(self) -> tuple[float, float, np.ndarray]:
        """Its length, its beam, and a unit vector across it."""
        _, (first, second), degrees = cv2.minAreaRect(self.outline.astype(np.float32))
        across = np.radians(degrees + 90 * (first > second))
        return max(first, second), min(first, second), np.array([np.cos(across), np.sin(across)])

    def moved(self, zoom: float, angle: float) -> "Cutout":
        """Resized by `zoom` and turned by `angle` radians."""
        source = self
        if zoom < 0.6:  # interpolation alone would skip pixels
            size = np.maximum(np.rint(np.multiply(self.echo.shape[::-1], zoom)), 3).astype(int)
            echo = cv2.resize(self.echo, size.tolist(), interpolation=cv2.INTER_AREA)
            source, zoom = replace(self, echo=echo, outline=self.outline * size / self.echo.shape[::-1]), 1
        linear = zoom * rotation(angle)
        outline = source.outline @ linear.T
        box = bounds(outline)
        margin = 3 + 0.1 * (box[2:] - box[:2]).min()
        size = np.ceil(box[2:] - box[:2] + 2 * margin).astype(int)
        shift = (size - box[:2] - box[2:]) / 2
        return Cutout(warp(source.echo, linear, shift, size), outline + shift, self.label)


def rotation(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def warp(pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, size: np.ndarray) -> np.ndarray:
    """`pixels` with each position p, counted from the corner of the first, at `linear @ p + shift`."""
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])  # OpenCV counts from its centre
    return cv2.warpAffine(pixels, matrix, size.tolist())


@dataclass(frozen=True)
class Overview:
    """An image averaged in steps, which of the steps are at or beside a labelled object, and its sea's level."""

    means: np.ndarray
    taken: np.ndarray
    sea: float

    @classmethod
    def of(cls, item: Loaded) -> "Overview":
        height, width = (max(side // STEP, 1) for side in item.pixels.shape)
        taken = np.zeros((height, width), bool)
        for x0, y0, x1, y1 in (item.sample.boxes // STEP).astype(int):
            taken[max(y0 - 1, 0) : y1 + 2, max(x0 - 1, 0) : x1 + 2] = True
        means = cv2.resize(item.pixels, (width, height), interpolation=cv2.INTER_AREA)
        return cls(means, taken, float(np.quantile(means, 0.1)))

    @property
    def is_cluttered(self) -> bool:
        """Whether bright patches other than the labelled objects, which mostly means land, cover 3% of the image."""
        return bool(((self.means > 1.5 * self.sea + 30) & ~self.taken).mean() > 0.03)


def cut_ships(item: Loaded, outlines: np.ndarray, sea: float) -> list[Cutout]:
    """The image's objects that lie whole in it, and either have a polygon or stand clear of everything else."""
    sample, found = item.sample, []
    for index in np.flatnonzero(~sample.crowd):
        box = sample.boxes[index]
        blur = 0.7 + 0.03 * (box[2:] - box[:2]).min()
        x0, y0, x1, y1 = window = np.rint(box + (2 + 3 * blur) * np.array([-1, -1, 1, 1])).astype(int)
        if min(x0, y0) < 0 or y1 > sample.shape[0] or x1 > sample.shape[1]:
            continue
        pixels = item.pixels[y0:y1, x0:x1]
        rim = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        is_alone = rim.mean() < 1.5 * sea + 15 and np.count_nonzero(intersection(window, sample.boxes)) == 1
        if not (is_alone or index in sample.polygons):
            continue
        outline = outlines[index] - (x0, y0)
        inside = np.zeros(pixels.shape, np.float32)
        cv2.fillConvexPoly(inside, np.rint(16 * (outline - 0.5)).astype(np.int32), 1.0, shift=4)
        # A lone ship keeps its glow. One at a quay is cut close, or the quay would come along.
        weight = np.minimum(cv2.GaussianBlur(inside, (0, 0), blur if is_alone else 0.8) * (6 if is_alone else 1.5), 1)
        echo = (np.maximum(pixels - np.float32(sea), 0) / max(255 - sea, 1) * weight).astype(np.float32)
        if echo.max() > 0.2:
            found.append(Cutout(echo, outline, int(sample.classes[index])))
    return found


def cut_land(item: Loaded, overview: Overview) -> list[np.ndarray]:
    """The largest squares of the image that are brighter than its sea all over, and hold no labelled object."""
    means, taken = overview.means, overview.taken
    ashore = cv2.medianBlur((means > 1.6 * np.quantile(means, 0.03) + 12).view(np.uint8), 5) * ~taken
    found: list[np.ndarray] = []
    while len(found) < PATCHES:
        room = cv2.distanceTransform(np.pad(ashore, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
        reach, (y, x) = int(room.max()) - 1, np.unravel_index(room.argmax(), room.shape)
        if 2 * reach + 1 < LAND_PATCH:
            break
        x0, y0, x1, y1 = x - reach, y - reach, x + reach + 1, y + reach + 1
        found.append(item.pixels[y0 * STEP : y1 * STEP, x0 * STEP : x1 * STEP])
        ashore[y0:y1, x0:x1] = 0
    return found
