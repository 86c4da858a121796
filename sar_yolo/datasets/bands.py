"""Keeps a model on the band that it was trained on."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from sar_yolo.card import Scaling
from sar_yolo.datasets.dataset import Dataset
from sar_yolo.errors import RasterError
from sar_yolo.raster.mosaic import Mosaic
from sar_yolo.raster.radiometry import Unit
from sar_yolo.raster.scene import open_scene

log = logging.getLogger(__name__)


def band_for(raster: Path | Mosaic | np.ndarray, asked: int | str | None, own: str | None) -> int | str | None:
    """The band `asked` for, or else a model's `own` if `raster` has it. None leaves the choice to `open_scene`."""
    if asked is not None or own is None:
        return asked
    try:
        with open_scene(raster, Scaling(), own, Unit.AMPLITUDE):  # with a unit, no pixel is read
            return own
    except RasterError:
        return None


def on_band(dataset: Dataset, own: str | None) -> Dataset:
    """`dataset` as a model with the band `own` reads it. What is read of its first image is logged."""
    splits = {
        name: [replace(sample, band=band_for(sample.image, sample.band, own)) for sample in samples]
        for name, samples in dataset.splits.items()
    }
    for first in [sample for samples in splits.values() for sample in samples][:1]:
        with open_scene(first.image, Scaling(), first.band, first.unit) as scene:
            log.info("%s: reading %s as %s", first.image, scene.plane.band, scene.unit)
    return replace(dataset, splits=splits)
