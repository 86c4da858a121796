"""Two-parameter CFAR: a detector with no training. Its defaults were chosen on validation images of SSDD."""

from dataclasses import dataclass, field
from statistics import NormalDist

import cv2
import numpy as np

from sar_yolo.card import Card

DESCRIPTION = "Two-parameter Gaussian CFAR on the scaled pixels; needs no training"


@dataclass(frozen=True)
class Cfar:
    """A pixel is a target if it exceeds the mean of a ring around it by k deviations. It has a network's contract."""

    false_alarm_rate: float = 1e-9
    guard: int = 161
    """The side of the square, inside the ring, that the ship itself may fill."""
    outer: int = 201
    gap: int = 3
    """Target pixels that are no further apart than this are one object."""
    half_score_pixels: int = 30
    """An object of n target pixels scores n / (n + this)."""
    card: Card = field(default_factory=lambda: Card(names=("ship",), threshold=0.6))
    batch = 1

    def targets(self, pixels: np.ndarray) -> np.ndarray:
        """The mask of target pixels in [H, W] values from 0 to 255. Zeros, which may be fill, are not in a ring."""
        values = pixels.astype(np.float64)

        def ring_sum(x: np.ndarray) -> np.ndarray:
            outer, guard = (
                cv2.boxFilter(x, -1, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT)
                for side in (self.outer, self.guard)
            )
            return outer - guard

        count = ring_sum((values > 0).astype(np.float64))
        # In a chip smaller than the guard window there is no ring, and all of it stands for one.
        data = values[values > 0] if values.any() else values
        mean = np.where(count > 0, ring_sum(values) / count.clip(1), data.mean())
        squares = np.where(count > 0, ring_sum(values**2) / count.clip(1), (data**2).mean())
        deviation = np.sqrt((squares - mean**2).clip(1))  # 8-bit steps hide any that is smaller
        return values > mean - NormalDist().inv_cdf(self.false_alarm_rate) * deviation

    def __call__(self, images: np.ndarray) -> np.ndarray:
        found = [self._objects(self.targets(np.rint(image[0] * 255))) for image in images]
        output = np.zeros((len(images), 5, max(map(len, found))), np.float32)
        for index, rows in enumerate(found):
            output[index, :, : len(rows)] = rows.T
        return output

    def _objects(self, targets: np.ndarray) -> np.ndarray:
        """Rows of centre x, centre y, width, height and score."""
        joined = cv2.dilate(targets.view(np.uint8), np.ones((self.gap, self.gap), np.uint8))
        count, regions = cv2.connectedComponents(joined)
        points = np.argwhere(targets)[:, ::-1]
        owners = regions[targets] - 1
        starts, ends = np.full((count - 1, 2), max(targets.shape)), np.zeros((count - 1, 2), int)
        np.minimum.at(starts, owners, points)
        np.maximum.at(ends, owners, points + 1)
        pixels = np.bincount(owners, minlength=count - 1)
        return np.column_stack([(starts + ends) / 2, ends - starts, pixels / (pixels + self.half_score_pixels)])
