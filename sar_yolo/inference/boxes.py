"""Boxes as rows that start (x0, y0, x1, y1, score, class), and the merging of those that show the same object."""

import numpy as np
import shapely

VOTE_IOU = 0.7
CHUNK = 256  # boxes whose neighbours are looked up at once


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:4]) / 2


def centred_in(boxes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Which `boxes` have their centre in the box `bounds`, or on its edge."""
    points = centres(boxes)
    return np.asarray(((points >= bounds[:2]) & (points <= bounds[2:])).all(axis=1))


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that `a` and `b` share, with broadcasting."""
    sides = np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(axis=-1)


def suppress(boxes: np.ndarray) -> np.ndarray:
    """Greedy non-maximum suppression across classes. A kept box removes those it overlaps by more than its last column.

    The rest come back best first. A spatial index finds the neighbours, so the cost follows the overlaps, not N².
    """
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    shapes = shapely.box(*boxes[:, :4].T)
    index = shapely.STRtree(shapes)
    areas = area(boxes)
    alive = np.ones(len(boxes), bool)
    for start in range(0, len(boxes), CHUNK):
        chunk = start + np.flatnonzero(alive[start : start + CHUNK])
        better, worse = index.query(shapes[chunk])  # sorted by `better`
        better = chunk[better]
        rivals = (worse > better) & alive[worse]
        better, worse = better[rivals], worse[rivals]
        shared = intersection(boxes[better], boxes[worse])
        same = shared > boxes[better, -1] * (areas[better] + areas[worse] - shared)
        owners, firsts = np.unique(better[same], return_index=True)
        for owner, victims in zip(owners, np.split(worse[same], firsts)[1:], strict=True):
            if alive[owner]:
                alive[victims] = False
    return boxes[alive]


def vote(boxes: np.ndarray, voters: np.ndarray) -> np.ndarray:
    """`boxes`, each moved to the score-weighted mean of the `voters` that all but coincide with it.

    This is box voting (Gidaris and Komodakis, 2015). Neighbouring anchors err differently, so their mean is tighter.
    """
    inset = (boxes[:, 2:4] - boxes[:, :2]) * (1 - 1 / (2 * VOTE_IOU))  # such a voter's centre is at least this far in
    middles = shapely.box(*(boxes[:, :2] + inset).T, *(boxes[:, 2:4] - inset).T)
    own, other = shapely.STRtree(shapely.points(centres(voters))).query(middles)
    a, b = boxes[own], voters[other]
    shared = intersection(a, b)
    weights = b[:, 4] * (
        (shared > np.maximum(a[:, -1], VOTE_IOU) * (area(a) + area(b) - shared)) & (b[:, 4] <= a[:, 4])
    )
    totals = np.bincount(own, weights, len(boxes)).clip(1e-9)
    moves = [np.bincount(own, weights * (b[:, side] - a[:, side]), len(boxes)) / totals for side in range(4)]
    return np.column_stack([boxes[:, :4] + np.transpose(moves), boxes[:, 4:]])
