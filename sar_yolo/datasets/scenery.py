"""Simulated crops with what labelled sets lack: small and faint ships, sidelobes, rough sea, empty land and fill.

The ships are real ones, shrunk and faded. Amplitudes are relative to the sea until the last step.
"""

from collections.abc import Sequence
from functools import cache, partial

import cv2
import numpy as np

from sar_yolo.datasets.cutouts import Cutout, rotation
from sar_yolo.datasets.pasting import berths
from sar_yolo.raster.simulation import smooth_noise

LOOKS = (1, 2, 4, 4, 5, 5, 9, 20)
SPECKLE_SIDE = 384
SMALLEST_BOX = 5  # pixels: what the blur of a radar makes of a point


@cache
def _speckle(kind: int) -> np.ndarray:
    """Amplitude with a mean power of 1. Neighbours are correlated, as in an oversampled product, but for some kinds."""
    rng = np.random.default_rng(kind)
    blur = rng.uniform(0.6, 1.0, 2) if kind < 2 * len(LOOKS) else (0.3, 0.3)
    parts = rng.standard_normal((2 * LOOKS[kind % len(LOOKS)], SPECKLE_SIDE, SPECKLE_SIDE), np.float32)
    power = np.sum([cv2.GaussianBlur(part, (0, 0), blur[0], sigmaY=blur[1]) ** 2 for part in parts], axis=0)
    return np.sqrt(power / power.mean())


class Scenery:
    """One crop of `size` pixels a side, drawn with `rng`."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self._field = partial(smooth_noise, rng, (size, size))
        kind = int(rng.integers(3 * len(LOOKS)))
        self.speckle = self._window(_speckle(kind))
        self.tail = 1 + 2.3 / LOOKS[kind % len(LOOKS)] ** 0.5  # about the brightest speckle in a crop

    def draw(
        self, ships: Sequence[Cutout], lands: Sequence[np.ndarray], level: float
    ) -> tuple[np.ndarray, list[np.ndarray], list[int]]:
        """uint8 pixels with the lower quartile near `level`, and the boxes and classes of the ships afloat."""
        rng, size = self.rng, self.size
        coast = rng.choice([-np.inf, rng.uniform(-0.8, 0.8), np.inf], p=[0.35, 0.25, 0.4])
        ashore = self._field(size) + 0.15 * self._field(20) > coast
        ground = self._sea() if not ashore.all() else np.zeros((size, size), np.float32)
        wet = self._ponds() if ashore.any() and rng.random() < 0.4 else np.zeros_like(ground)
        if ashore.any():
            ground = np.where(ashore, self._land(lands, wet) * (1 if ashore.all() else rng.uniform(1.2, 4)), ground)
        has_data = self._swath() if rng.random() < 0.2 else np.ones((size, size), bool)
        has_data = has_data.T if rng.random() < 0.5 else has_data
        power = np.square(ground * self.speckle)

        boxes, classes = [], []
        afloat = ~ashore & has_data
        for _ in range(rng.integers(1, 4 + size // 32) if afloat.any() else 0):
            ship = self._shrunk(ships, 4, 50)
            faintest = self.tail * (1.6 if ship.axes[0] > 9 else 1.9)
            contrast = faintest * self._between(1, 2.5 if rng.random() < 0.5 else 30)
            for berth in berths(ship, afloat, rng):
                self._shine(power, berth.ship, berth.where, contrast * ground[berth.where].mean(), contrast > 12)
                margin = np.maximum(SMALLEST_BOX - (berth.box[2:] - berth.box[:2]), 1) / 2
                boxes.append(berth.box + np.concatenate([-margin, margin]))
                classes.append(berth.ship.label)
        # The same shapes are no ships where they are barely brighter than speckle, or far inland.
        inland = cv2.erode(ashore.view(np.uint8), np.ones((25, 25), np.uint8)).view(bool) & (wet < 0.5)
        for free, count, low, high in ((afloat, 3, 0.6, 1.05), (inland, 12, 1.2, 12)):
            for _ in range(rng.integers(count) if free.any() else 0):
                for berth in berths(self._shrunk(ships, 3, 24), free, rng):
                    contrast = self.tail * self._between(low, high)
                    self._shine(power, berth.ship, berth.where, contrast * ground[berth.where].mean(), contrast > 12)

        # One time in four the unit is misjudged, by up to a square or a square root.
        amplitude = cv2.pow(power, 0.5 * (self._between(0.45, 2.2) if rng.random() < 0.25 else 1))
        gain = level * self._between(0.7, 1.5) / np.quantile(amplitude[::6, ::6], 0.25)
        return cv2.convertScaleAbs(np.minimum(amplitude * gain, 255)) * has_data, boxes, classes

    def _between(self, low: float, high: float) -> float:
        """Even on a log scale."""
        return float(low * (high / low) ** self.rng.random())

    def _window(self, texture: np.ndarray) -> np.ndarray:
        """A random part of `texture`, mirrored where that is too small."""
        y, x = (self.rng.integers(max(side - self.size, 0) + 1) for side in texture.shape)
        part = texture[y : y + self.size, x : x + self.size]
        return cv2.copyMakeBorder(part, 0, self.size - len(part), 0, self.size - part.shape[1], cv2.BORDER_REFLECT)

    def _ramp(self) -> np.ndarray:
        """Pixels from the crop's centre, in a random direction."""
        steps, angle = np.arange(self.size, dtype=np.float32) - self.size / 2, self.rng.uniform(0, 2 * np.pi)
        return steps * np.float32(np.cos(angle)) + steps[:, None] * np.float32(np.sin(angle))

    def _sea(self) -> np.ndarray:
        """Wind, and at times swell, breakers, a front or a slick."""
        rng = self.rng
        log = self._between(0.02, 0.25) * self._field(self._between(40, 200))
        if rng.random() < 0.3:
            waves = np.sin(self._ramp() * (2 * np.pi / self._between(8, 40)) + 2 * self._field(30))
            log += rng.uniform(0.04, 0.2) * waves
        if rng.random() < 0.25:
            log += rng.uniform(0.02, 0.09) * self._field(self._between(3, 10))
        if rng.random() < 0.25:
            edge = np.tanh(self._between(2, 20) * (self._field(self._between(40, 150)) - rng.uniform(0, 1)))
            log += rng.uniform(-0.45, 0.3) * edge
        return np.exp(log)

    def _ponds(self) -> np.ndarray:
        """From 0 on dry land to 1 in ponds and flooded fields."""
        depth = self._field(self._between(12, 70)) + self.rng.uniform(0.2, 0.6) * self._field(self._between(3, 8))
        return 0.5 + 0.5 * np.tanh(self._between(2, 10) * (depth - self.rng.uniform(-0.2, 1.2)))

    def _land(self, lands: Sequence[np.ndarray], wet: np.ndarray) -> np.ndarray:
        """Real land or fields, with hills, rivers and towns. It is dark where it is `wet`."""
        rng, size = self.rng, self.size
        if lands and rng.random() < 0.4:
            patch = lands[int(rng.integers(len(lands)))]
            zoom = self._between(min(max(0.6 * size / len(patch), 0.25), 1), 1)
            real = self._window(cv2.resize(patch, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
            log = np.log(cv2.GaussianBlur(real.astype(np.float32), (0, 0), 0.8) + 3)
            log = (log - log.mean()) * (rng.uniform(0.25, 0.55) / (log.std() + 0.01))
        else:
            log = np.sum([rng.uniform(0.06, 0.22) * self._field(g * self._between(1, 2)) for g in (2.5, 6, 18)], 0)
            if rng.random() < 0.5:
                turn = np.column_stack([rotation(rng.uniform(0, np.pi)) * rng.uniform(6, 30, 2), (0, 0)])
                plots = rng.standard_normal((32, 32), np.float32)
                fields = cv2.warpAffine(plots, turn, (size, size), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)
                log += rng.uniform(0.1, 0.3) * fields
        if rng.random() < 0.4:  # slopes that face the radar are short and bright
            grain = self._between(8, 40)
            relief = np.abs(self._field(grain, 1.5)) + 0.3 * self._field(grain / 3)
            slope = cv2.Sobel(relief, -1, 1, 0)
            slope *= rng.uniform(0.15, 0.4) / slope.std()
            log += np.minimum(slope + 0.6 * np.maximum(slope, 0) ** 2, 2.3)
        if rng.random() < 0.3:
            log -= rng.uniform(0.4, 1.2) * (np.abs(self._field(70) + 0.1 * self._field(12)) < self._between(0.02, 0.15))
        log = log * (1 - 0.6 * wet) - rng.uniform(0.5, 1.6) * wet
        towns = np.exp(rng.uniform(0.5, 1.5) * self._field(self._between(10, 50)))
        built = rng.random((size, size), np.float32) < towns * (self._between(0.0001, 0.02) / towns.mean())
        walls = np.zeros((size, size), np.float32)
        walls[built] = rng.lognormal(rng.uniform(2, 3.5), 1.2, np.count_nonzero(built))
        return np.sqrt(np.exp(2 * log) + cv2.GaussianBlur(walls, (0, 0), rng.uniform(0.6, 1.2)))

    def _swath(self) -> np.ndarray:
        """Where there is data: in thin strips, in small chips, or beside a straight, stepped or ragged edge."""
        rng = self.rng
        steps = np.arange(self.size)
        if rng.random() < 0.25:
            strips = (steps + rng.integers(64)) % rng.integers(48, 128) < self._between(1, 16)
            return np.tile(strips, (self.size, 1))
        if rng.random() < 0.4:
            chip = steps % (side := rng.choice([64, 96])) < side - rng.integers(6, 32)
            return chip & chip[:, None]
        across = (
            self._ramp()
            if rng.random() < 0.5
            else steps + rng.integers(40) * (steps[:, None] // 70 % 2) - self.size / 2
        )
        return across + self._field(10) * rng.choice([0, 0, 3]) > self.size * rng.uniform(-0.4, 0.1)

    def _shrunk(self, ships: Sequence[Cutout], shortest: float, longest: float) -> Cutout:
        ship = ships[int(self.rng.integers(len(ships)))]
        zoom = min(self._between(shortest, longest) / ship.axes[0], 1.2)
        return ship.moved(zoom, self.rng.uniform(0, 2 * np.pi))

    def _shine(self, power: np.ndarray, ship: Cutout, where: tuple[slice, slice], peak: float, lobes: bool) -> None:
        """Add a ship whose brightest amplitude is `peak`. Its scatterers vary, which 8-bit images have clipped away."""
        rng = self.rng
        grains = cv2.GaussianBlur(rng.standard_normal(ship.echo.shape, np.float32), (0, 0), 1)
        echo = cv2.GaussianBlur(ship.echo**1.5 * np.exp(rng.uniform(0.5, 2.5) * grains), (0, 0), rng.uniform(0.3, 0.9))
        echo *= peak / max(echo.max(), 1e-6)
        # What is far brighter than the sea would seem larger than its box, so only its core gets the whole peak.
        echo *= np.minimum(ship.echo / max(ship.echo.max(), 1e-6) * 1.5, 1) if lobes else 1
        power[where] += echo**2
        if lobes and rng.random() < 0.6:
            rows, columns = np.unravel_index(np.argsort(-echo, axis=None)[: rng.integers(1, 12) : 3], echo.shape)
            steps = np.arange(self.size, dtype=np.float32)
            for y, x in zip(rows + where[0].start, columns + where[1].start, strict=True):
                for view, line, centre in ((power, y, x), (power.T, x, y)):
                    distance = np.abs(steps - centre)
                    ripple = 1 - rng.uniform(0, 0.6) * np.cos(distance * rng.uniform(1, 2.5)) ** 2
                    arm = (peak * self._between(0.2, 1.5) * ripple / (distance + 3)) ** 2
                    near = slice(max(line - 2, 0), line + 3)
                    view[near] += np.exp(-((steps[near, None] - line) ** 2) / rng.uniform(0.6, 2)) * arm
