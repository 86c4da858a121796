"""Reads labelled images once, through the code that `predict` reads with, and keeps them for training."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sar_yolo.card import Scaling
from sar_yolo.datasets.samples import Sample
from sar_yolo.errors import OutputError
from sar_yolo.raster.planes import Window
from sar_yolo.raster.scene import open_scene

BLOCK = 2048
MAX_BYTES_IN_MEMORY = 2 << 30  # more than this is kept in a temporary file


@dataclass(frozen=True, eq=False)
class Loaded:
    """A sample with its scaled uint8 pixels."""

    sample: Sample
    pixels: np.ndarray
    fingerprint: bytes


def fingerprint(sample: Sample, scaling: Scaling, out: np.ndarray | None = None) -> bytes:
    """A digest of the scaled pixels, which are also written to `out` if it is given."""
    height, width = sample.shape
    digest = hashlib.sha256(repr(sample.shape).encode())
    with open_scene(sample.image, scaling, sample.band, sample.unit) as scene:
        for y in range(0, height, BLOCK):
            for x in range(0, width, BLOCK):
                block = scene.read(Window(x, y, min(x + BLOCK, width), min(y + BLOCK, height)))
                digest.update(block.tobytes())
                if out is not None:
                    out[y : y + BLOCK, x : x + BLOCK] = block
    return digest.digest()


def load_pixels(samples: Sequence[Sample], scaling: Scaling) -> list[Loaded]:
    ends = np.cumsum([height * width for height, width in (sample.shape for sample in samples)])
    store = np.empty(ends[-1], np.uint8) if ends[-1] <= MAX_BYTES_IN_MEMORY else _on_disk(int(ends[-1]))
    images = [flat.reshape(sample.shape) for sample, flat in zip(samples, np.split(store, ends[:-1]), strict=True)]
    return [Loaded(s, pixels, fingerprint(s, scaling, pixels)) for s, pixels in zip(samples, images, strict=True)]


def _on_disk(size: int) -> np.ndarray:
    """The file is written out first: a mapping that finds the disk full later ends the process without a word."""
    try:
        with tempfile.TemporaryFile() as file:  # the mapping outlives the handle, and the file has no name
            file.writelines(bytes(min(size - start, BLOCK**2)) for start in range(0, size, BLOCK**2))
            file.flush()
            return np.asarray(np.memmap(file, np.uint8, "r+"))
    except OSError as error:
        raise OutputError(
            f"{tempfile.gettempdir()}: cannot hold {size / 1e9:.1f} GB of training images: {error.strerror}; "
            "name another folder in TMPDIR"
        ) from error
