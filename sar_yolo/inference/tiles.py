"""Cuts a scene into overlapping tiles, and says which tile answers for a box."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sar_yolo.inference.boxes import centred_in, centres
from sar_yolo.raster.planes import Window

TILE = 1536
OVERLAP = 128  # tiles start at multiples of this, so that every tile sees the same grid of network cells
STRIP = 6  # the most tiles that are read at once
SLACK = 8  # two tiles' boxes for one ship can differ by about this much


@dataclass(frozen=True)
class Tile:
    """A window of a scene of the given (height, width)."""

    window: Window
    shape: tuple[int, int]

    def _inset(self, margin: float) -> np.ndarray:
        """The window moved in by `margin` at its seams, and without bound at the scene's own edges."""
        edges = np.array(self.window)
        inward = np.array([1, 1, -1, -1])
        return np.where(edges == (0, 0, *self.shape[::-1]), -inward * np.inf, edges + inward * margin)

    @property
    def core(self) -> np.ndarray:
        """The box that holds the centres of this tile's ships."""
        return self._inset(OVERLAP / 2 - SLACK).clip(0, self.shape[::-1] * 2)

    def may_own(self, part: Window, inset: int) -> bool:
        """Whether `part` of the tile reaches more than `inset` pixels into the core."""
        core = self._inset(OVERLAP / 2 - SLACK + inset)
        return bool((part[:2] < core[2:]).all() and (part[2:] > core[:2]).all())

    def owns(self, boxes: np.ndarray) -> np.ndarray:
        """Which boxes have their centre on this tile's side of each seam."""
        return centred_in(boxes, self.core)

    def cuts(self, boxes: np.ndarray) -> np.ndarray:
        """Which boxes reach an edge beyond which the scene goes on, and so may be part of something longer."""
        inner = self._inset(2 * SLACK)
        return np.asarray(((boxes[:, :2] < inner[:2]) | (boxes[:, 2:4] > inner[2:])).any(axis=1))


def _tile_at(x: int, y: int, shape: tuple[int, int]) -> Tile:
    return Tile(Window(x, y, min(x + TILE, shape[1]), min(y + TILE, shape[0])), shape)


def cover(shape: tuple[int, int]) -> list[Tile]:
    """Tiles that cover the scene, row by row."""
    ys, xs = (range(0, max(side - OVERLAP, 1), TILE - OVERLAP) for side in shape)
    return [_tile_at(x, y, shape) for y in ys for x in xs]


def strips(tiles: list[Tile]) -> Iterator[list[Tile]]:
    """`tiles`, which go row by row, in runs that overlap from left to right."""
    run: list[Tile] = []
    for tile in tiles:
        if run and (len(run) == STRIP or tile.window.y0 != run[-1].window.y0 or tile.window.x0 > run[-1].window.x1):
            yield run
            run = []
        run.append(tile)
    yield from [run] if run else []


def centred_on(box: np.ndarray, shape: tuple[int, int]) -> Tile:
    """A tile with `box` near its middle."""
    x, y = (max(round((centre - TILE / 2) / OVERLAP), 0) * OVERLAP for centre in centres(box))
    return _tile_at(x, y, shape)
