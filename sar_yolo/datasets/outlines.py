"""Objects' convex outlines, which give tight boxes however a crop turns or cuts them."""

import cv2
import numpy as np

from sar_yolo.datasets.pixels import Loaded

TURNS = np.linspace(0, 2 * np.pi, 24, endpoint=False)
DIRECTIONS = np.stack([np.cos(TURNS), np.sin(TURNS)])  # an outline has its furthest point along each


def outlines(item: Loaded) -> np.ndarray:
    """[N, 24, 2] points that touch each box's four sides: from the label's polygon, or else from its bright pixels."""
    found = np.empty((len(item.sample.boxes), len(TURNS), 2))
    for index, box in enumerate(item.sample.boxes):
        points = item.sample.polygons.get(index)
        if points is None or not np.ptp(points, axis=0).all():
            points = _bright_points(item.pixels, box)
        points = points[(points @ DIRECTIONS).argmax(axis=0)]
        found[index] = box[:2] + (points - points.min(axis=0)) / np.ptp(points, axis=0) * (box[2:] - box[:2])
    return found


def _bright_points(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The corners of the pixels in `box` that make up the body of the object."""
    (x0, y0), (x1, y1) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    smooth = cv2.GaussianBlur(pixels[y0:y1, x0:x1], (0, 0), max(min(x1 - x0, y1 - y0) / 16, 0.5))
    level, _ = cv2.threshold(smooth, 0, 1, cv2.THRESH_OTSU)
    points = np.argwhere(smooth >= level)[:, None, ::-1]
    return (points + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])).reshape(-1, 2)


def bounds(points: np.ndarray) -> np.ndarray:
    """The [..., 4] boxes around [..., K, 2] points."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def visible_boxes(shapes: np.ndarray, size: int, least: float) -> tuple[np.ndarray, np.ndarray]:
    """The boxes of what a square crop shows of [N, K, 2] outlines, and whether that is the share `least` of each."""
    boxes = bounds(shapes)
    seen = boxes.clip(0, size)
    keep = np.asarray((seen[:, 2:] > seen[:, :2]).all(axis=1))
    frame = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
    for index in np.flatnonzero(keep & (seen != boxes).any(axis=1)):
        hull = cv2.convexHull(shapes[index].astype(np.float32))
        shown, points = cv2.intersectConvexConvex(hull, frame)
        keep[index] = shown > least * min(cv2.contourArea(hull), size**2)
        if keep[index]:
            seen[index] = bounds(points[:, 0]).clip(0, size)
    return seen, keep
