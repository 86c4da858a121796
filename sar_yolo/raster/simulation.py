"""A simulated coastal scene, for the demo, for checking exports and for tests. Nothing in it is real radar data."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from affine import Affine
from rasterio.io import MemoryFile

LOOKS = 4.4  # as in a Sentinel-1 IW GRD product
SEA_AMPLITUDE = 60
BERTH = 64  # ships lie one to a square of this side
CRS = "EPSG:32629"
TRANSFORM = Affine(10, 0, 470_000, 0, -10, 4_270_000)  # 10 m pixels, in the sea west of Lisbon


@dataclass(frozen=True)
class Simulation:
    """[H, W] float32 amplitude, and the [N, 4] pixel boxes of the ships in it."""

    amplitude: np.ndarray
    boxes: np.ndarray

    def to_geotiff(self) -> bytes:
        """A 16-bit GeoTIFF, tagged as simulated."""
        height, width = self.amplitude.shape
        with MemoryFile() as memory:
            with memory.open(
                driver="GTiff", width=width, height=height, count=1, dtype="uint16", crs=CRS, transform=TRANSFORM
            ) as dataset:
                dataset.write(self.amplitude.clip(1, 65534).round().astype(np.uint16), 1)
                dataset.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by sar-yolo; not real radar data")
            return memory.read()


def simulate(height: int = 900, width: int = 1400, ships: int = 12, seed: int = 0, land: float = 0.2) -> Simulation:
    """Speckled sea with up to `ships` ships, and a coast that takes about the share `land` of the east side."""
    rng = np.random.default_rng(seed)
    field = partial(smooth_noise, rng, (height, width))
    ashore = (np.arange(width) + 25 * field(160) + 6 * field(30) > width * (1 - land)) & (land > 0)
    reflectivity = np.where(ashore, 3 * np.exp(0.2 * field(40) + 0.2 * field(5)), np.exp(0.1 * field(300)))

    berths = [
        (x, y)
        for y in range(0, height - BERTH + 1, BERTH)
        for x in range(0, width - BERTH + 1, BERTH)
        if not ashore[y : y + BERTH, x : x + BERTH + 16].any()
    ]
    boxes = []
    for index in rng.permutation(len(berths))[:ships]:
        x, y = berths[index]
        length, heading = rng.uniform(16, 36), rng.uniform(0, np.pi)
        hull = _hull(length, length / 5, heading, BERTH / 2 + rng.uniform(-8, 8, 2))
        echo = hull * rng.uniform(14, 28) * rng.lognormal(0, 0.3, hull.shape)
        reflectivity[y : y + BERTH, x : x + BERTH] += cv2.GaussianBlur(echo, (0, 0), 0.7)
        left, top, across, down = cv2.boundingRect(hull.view(np.uint8))
        boxes.append((x + left, y + top, x + left + across, y + top + down))

    speckle = np.sqrt(rng.gamma(LOOKS, 1 / LOOKS, (height, width)))
    return Simulation(
        (SEA_AMPLITUDE * reflectivity * speckle).astype(np.float32), np.array(boxes, float).reshape(-1, 4)
    )


def smooth_noise(rng: np.random.Generator, shape: tuple[int, int], grain: float, stretch: float = 1) -> np.ndarray:
    """Noise with features about `grain` pixels tall, and `stretch` times as wide."""
    coarse = rng.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain / stretch) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _hull(length: float, beam: float, heading: float, centre: np.ndarray) -> np.ndarray:
    """A berth's mask of a hull that tapers at both ends."""
    y, x = np.mgrid[:BERTH, :BERTH] + 0.5 - centre[:, None, None]
    along, across = x * np.cos(heading) + y * np.sin(heading), y * np.cos(heading) - x * np.sin(heading)
    return (2 * along / length) ** 4 + (2 * across / beam) ** 2 <= 1
