"""Finds room for cut-out ships in a crop, alone or side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sar_yolo.datasets.cutouts import Cutout
from sar_yolo.datasets.outlines import bounds

TRIES = 6
RAFTED = 0.15  # the share of ships that get a twin alongside


@dataclass(frozen=True)
class Berth:
    """A cut-out at its place: the crop's pixels that it covers, and its box there."""

    ship: Cutout
    where: tuple[slice, slice]
    box: np.ndarray


def berths(ship: Cutout, free: np.ndarray, rng: np.random.Generator) -> Iterator[Berth]:
    """A place on the `free` pixels for `ship`, and at times for a twin, if there is room. The place is then taken."""
    fleet = [(ship, np.zeros(2))]
    length, beam, across = ship.axes
    if rng.random() < RAFTED and beam >= 4 and length > 2.5 * beam:
        along = across[::-1] * (1, -1) * length * rng.uniform(-0.15, 0.15)
        twin = Cutout(ship.echo[::-1, ::-1], ship.echo.shape[::-1] - ship.outline, ship.label)
        fleet.append((twin, np.rint(across * (beam * rng.uniform(1, 1.5) + 1) + along)))
    shifts = np.array([shift for _, shift in fleet], int)
    shifts -= shifts.min(axis=0)
    size = np.array(ship.echo.shape[::-1])
    room = free.shape[::-1] - size - shifts.max(axis=0)
    boxes = [bounds(each.outline) for each, _ in fleet]
    for corner in rng.integers(0, room + 1, (TRIES, 2)) if (room >= 0).all() else ():
        found = [
            Berth(each, np.s_[y : y + size[1], x : x + size[0]], np.add(box, (x, y, x, y)))
            for (each, _), box, (x, y) in zip(fleet, boxes, corner + shifts, strict=True)
        ]
        if all(free[berth.where][berth.ship.echo > 0.05].all() for berth in found):
            for berth in found:
                free[berth.where] &= berth.ship.echo <= 0
                yield berth
            return
