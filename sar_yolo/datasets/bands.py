"""Keeps a model on the band that it was trained on."""

import logging
from dataclasses import replace

from sar_yolo.card import Scaling
from sar_yolo.datasets.dataset import Dataset
from sar_yolo.raster.bands import portable_name, prefer, rank_bands
from sar_yolo.raster.opening import open_dataset
from sar_yolo.raster.planes import band_names
from sar_yolo.raster.scene import open_scene

log = logging.getLogger(__name__)


def chosen_band(dataset: Dataset) -> str | None:
    """The band that was chosen for `dataset`, if one was, as a model stores it."""
    if dataset.band is None or not (samples := dataset.samples()):
        return None
    with open_dataset(samples[0].image) as raster:
        names = band_names(raster)
    number = rank_bands(names, dataset.band, str(samples[0].image))[0]
    return portable_name(names, number) if str(dataset.band).isdecimal() else str(dataset.band)


def on_band(dataset: Dataset, own: str | None) -> Dataset:
    """`dataset` as a model with the band `own` reads it. What is read of its first image is logged."""
    band = prefer(own, dataset.band)
    splits = {name: [replace(sample, band=band) for sample in samples] for name, samples in dataset.splits.items()}
    for first in dataset.samples()[:1]:
        with open_scene(first.image, Scaling(), band, first.unit) as scene:
            log.info("%s: reading %s as %s", first.image, scene.plane.band, scene.unit)
    return replace(dataset, splits=splits)
