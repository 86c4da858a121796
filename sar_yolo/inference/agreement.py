"""Checks that an exported network gives what the original does."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sar_yolo.errors import ModelError
from sar_yolo.inference.runtime import Runtime
from sar_yolo.raster.scaling import scale_to_sea
from sar_yolo.raster.simulation import simulate

BOX_LENGTH = 100


class Tolerance(NamedTuple):
    boxes: float  # pixels, for each BOX_LENGTH pixels of a longer box
    scores: float
    floor: float  # boxes that score less are not compared


SINGLE, HALF = Tolerance(0.1, 0.001, 0), Tolerance(1, 0.03, 0.05)


def compare(export: Callable[[np.ndarray], np.ndarray], original: Runtime, path: Path, allowed: Tolerance) -> str:
    """How they differ, on a batch and a size that were not traced and are no multiple of the stride."""
    scenes = [scale_to_sea(simulate(300, 421, 4, seed).amplitude, original.card.scaling) for seed in range(2)]
    images = np.stack(scenes)[:, None] / np.float32(255)
    expected = original(images)
    try:
        difference = np.abs(export(images) - expected)
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise ModelError(f"{path}: the export does not run at another image size: {error}") from error
    # Rounding errors grow with a box, and the coarsest anchors are far larger than the image.
    lengths = np.maximum(expected[:, 2:4].max(axis=1, keepdims=True) / BOX_LENGTH, 1)
    counted = expected[:, 4 : 4 + len(original.card.names)].max(axis=1, keepdims=True) >= allowed.floor
    boxes, scores = (difference[:, :4] / lengths * counted).max(), difference[:, 4:].max()
    summary = f"differs from PyTorch by {boxes:.2g} px and {scores:.2g} in score"
    if not (boxes <= allowed.boxes and scores <= allowed.scores):
        raise ModelError(f"{path}: not written, as the export {summary}")
    return summary
