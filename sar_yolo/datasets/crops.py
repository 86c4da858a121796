"""Training crops at the images' own resolution, with augmentation that suits radar."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sar_yolo.card import Scaling
from sar_yolo.datasets.cutouts import Cutout, Overview, cut_land, cut_ships, rotation, warp
from sar_yolo.datasets.outlines import outlines, visible_boxes
from sar_yolo.datasets.pasting import berths
from sar_yolo.datasets.pixels import Loaded
from sar_yolo.datasets.scenery import Scenery

MIN_VISIBLE = 0.3  # an object with less of its outline in the crop is background
ASPECT = 0.3  # the stretch of one axis against the other, as a share of `scale`
DISTORTIONS = ("clutter", "scale", "transpose", "gain", "gamma", "speckle", "rotate", "shrink", "paste")
GENTLE = 0.35  # what is left of each as a run finishes


@dataclass(frozen=True)
class Augmentation:
    """Each field is a training setting of the same name. Zero turns it off."""

    focus: float = 0.75
    """The share of crops that are placed around an object."""
    clutter: float = 5.0
    """The extra draws that an image with land or other bright clutter gets, for each draw of open sea."""
    scale: float = 0.35
    """Crops are zoomed by 1 - scale to 1 + scale."""
    fliplr: float = 0.5
    flipud: float = 0.5
    transpose: float = 0.5
    gain: float = 0.3
    """Brightness is multiplied or divided by up to 1 + gain."""
    gamma: float = 0.2
    """Pixels are raised to a power of up to 1 + gamma, or its inverse."""
    speckle: float = 0.1
    """The share of crops that get fresh speckle."""
    rotate: float = 0.0
    """The share of crops that are turned by any angle."""
    shrink: float = 0.0
    """The share of crops that are also zoomed out, by up to three times."""
    paste: float = 0.0
    """The share of crops that get up to three objects from other images, on their open water."""
    scenery: float = 0.0
    """The share of crops that are simulated sea and land, with real objects made small and faint."""
    ramp: float = 0.0
    """The epochs over which those four shares rise from 0. They slow a short run, and keep a long one learning."""


@dataclass(frozen=True)
class Crop:
    """[size, size] uint8 pixels, and the [N, 4] pixel boxes and [N] classes in them. `place` is from its key."""

    pixels: np.ndarray
    boxes: np.ndarray
    classes: np.ndarray
    place: int


class Crops:
    """An endless, seeded supply of crops. The key (place, look) always gives the same one.

    `place` picks the image and the spot, and `look` all else. An epoch, which is its length, holds as many pixels as
    the images do. `zooms` resizes each image beforehand.
    """

    def __init__(
        self, items: Sequence[Loaded], size: int, augmentation: Augmentation, seed: int, zooms: Sequence[float]
    ) -> None:
        self.items, self.size, self.augmentation, self.seed, self.zooms = items, size, augmentation, seed, zooms
        crops = np.array([item.pixels.size * zoom**2 / size**2 for item, zoom in zip(items, zooms, strict=True)])
        self._length = round(np.maximum(crops, 1).sum())
        self._outlines = [outlines(item) for item in items]
        self._seas: list[float] = []
        self._ships: list[Cutout] = []
        self._lands: list[np.ndarray] = []
        self._is_cluttered = np.zeros(len(items), bool)
        for index, item in enumerate(items):
            overview = Overview.of(item)
            self._seas.append(overview.sea)
            self._is_cluttered[index] = overview.is_cluttered
            if augmentation.paste or augmentation.scenery:
                self._ships += cut_ships(item, self._outlines[index], overview.sea)
                self._lands += cut_land(item, overview)
        counts = np.array([np.count_nonzero(~item.sample.crowd) for item in items])
        # A crop holds several of a crowded image's objects, so its draws grow more slowly than their number.
        self._draws = np.array([counts**0.5, crops])
        self._weigh()

    def _weigh(self) -> None:
        emphasis = 1 + self.augmentation.clutter * self._is_cluttered
        self._around_object, self._anywhere = np.cumsum(emphasis * self._draws, axis=1)

    def gentler(self) -> "Crops":
        """The same supply, closer to the images as they are. Simulated crops stay, or what they taught would fade."""
        other = copy(self)
        other.augmentation = replace(
            self.augmentation, **{name: GENTLE * getattr(self.augmentation, name) for name in DISTORTIONS}
        )
        other._weigh()
        return other

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, key: tuple[int, int]) -> Crop:
        place, look = key
        where, rng = np.random.default_rng([self.seed, place]), np.random.default_rng([self.seed, look, 1])
        if where.random() < self.augmentation.scenery * self._strength(place) and self._ships:
            pixels, boxes, classes = Scenery(self.size, where).draw(self._ships, self._lands, Scaling.level)
        else:
            pixels, boxes, classes = self._cut(where, rng, self._strength(look))
            pixels = self._shade(pixels, rng)
        pixels, turned = self._turn(pixels, np.array(boxes).reshape(-1, 4), rng)
        return Crop(np.ascontiguousarray(pixels), turned, np.array(classes, int), place)

    def _strength(self, index: int) -> float:
        return min((index + 1) / max(self.augmentation.ramp * len(self), 1), 1)

    def _cut(
        self, where: np.random.Generator, rng: np.random.Generator, strength: float
    ) -> tuple[np.ndarray, list[np.ndarray], list[int]]:
        settings, size = self.augmentation, self.size
        focused = where.random() < settings.focus and self._around_object[-1] > 0
        weights = self._around_object if focused else self._anywhere
        choice = int(np.searchsorted(weights, where.random() * weights[-1], side="right"))
        pixels, sample = self.items[choice].pixels, self.items[choice].sample
        shapes, classes = self._outlines[choice][~sample.crowd], sample.classes[~sample.crowd]

        zoom = self.zooms[choice] * rng.uniform(1 - settings.scale, 1 + settings.scale)
        zoom *= rng.uniform(0.35, 0.7) if rng.random() < settings.shrink * strength else 1
        stretch = _factor(rng, settings.scale * ASPECT) ** np.array([0.5, -0.5])
        extent = np.maximum(size / (max(zoom, 0.05) * stretch), 1).astype(int)  # width, height in the image
        full = np.array(pixels.shape[::-1])
        if focused:
            origin = shapes[where.integers(len(shapes))].mean(axis=0) - extent * where.uniform(0.1, 0.9, 2)
        else:
            origin = (full - extent) * where.random(2)
        origin = origin.clip(np.minimum(full - extent, 0), np.maximum(full - extent, 0)).astype(int)
        # Flips give the other angles.
        angle = rng.uniform(-np.pi, np.pi) / 4 if rng.random() < settings.rotate * strength else 0
        linear = rotation(angle) * (size / extent)
        shift = size / 2 - linear @ (origin + extent / 2)

        reach = extent.max() // 4 + 2  # a turned crop's corners lie this far outside the upright one
        start, end = np.maximum(origin - reach, 0), origin + extent + reach
        window = pixels[start[1] : end[1], start[0] : end[0]]
        if zoom < 0.6:  # interpolation alone would skip pixels
            window = cv2.GaussianBlur(window, (0, 0), 0.35 / max(zoom, 0.05))
        window = warp(window, linear, shift + linear @ start, np.array([size, size]))
        seen, keep = visible_boxes(shapes @ linear.T + shift, size, MIN_VISIBLE)
        boxes, labels = list(seen[keep]), list(classes[keep])

        if rng.random() < settings.paste * strength and self._ships:
            means, sea = cv2.blur(window, (9, 9)), self._seas[choice]
            free = (means < 1.4 * sea + 8) & (means >= 0.5 * sea)
            for x0, y0, x1, y1 in seen.astype(int):
                free[y0:y1, x0:x1] = False
            for index in rng.integers(len(self._ships), size=rng.integers(1, 4)):
                ship = self._ships[index].moved(zoom * rng.uniform(0.8, 1.1), rng.uniform(0, 2 * np.pi))
                for berth in berths(ship, free, rng):
                    window[berth.where] += (berth.ship.echo.clip(0, 1) * (255 - window[berth.where])).astype(np.uint8)
                    boxes.append(berth.box)
                    labels.append(berth.ship.label)
        return window, boxes, labels

    def _turn(self, pixels: np.ndarray, boxes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Flips and a transpose: the turns that keep sidelobes along the axes."""
        settings = self.augmentation
        if rng.random() < settings.fliplr:
            pixels, boxes[:, [0, 2]] = pixels[:, ::-1], self.size - boxes[:, [2, 0]]
        if rng.random() < settings.flipud:
            pixels, boxes[:, [1, 3]] = pixels[::-1], self.size - boxes[:, [3, 1]]
        if rng.random() < settings.transpose:
            pixels, boxes = pixels.T, boxes[:, [1, 0, 3, 2]]
        return pixels, boxes

    def _shade(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        settings = self.augmentation
        curve = 255 * _factor(rng, settings.gain) * np.linspace(0, 1, 256) ** _factor(rng, settings.gamma)
        pixels = cv2.LUT(pixels, curve.clip(0, 255).round().astype(np.uint8))
        if rng.random() < settings.speckle:
            # The amplitude of speckle with L looks is near normal, with a deviation of 1 / (2 √L): here L is 4 to 25.
            noise = 1 + rng.uniform(0.1, 0.25) * rng.standard_normal(pixels.shape, np.float32)
            pixels = cv2.convertScaleAbs(pixels * noise)
        return pixels


def _factor(rng: np.random.Generator, amount: float) -> float:
    """A factor between 1 + amount and its inverse, even on a log scale."""
    return float((1 + amount) ** rng.uniform(-1, 1))
