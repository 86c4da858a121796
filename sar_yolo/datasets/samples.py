"""A labelled image, as a label file states it and after it has been checked against the image."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sar_yolo.errors import DataError, suggest
from sar_yolo.raster.bands import Band
from sar_yolo.raster.opening import open_dataset
from sar_yolo.raster.radiometry import Unit

log = logging.getLogger(__name__)

MAX_LABEL_BYTES = 1 << 30
ROUNDING = 2  # pixels by which a box may pass its image's edge without remark


class Label(NamedTuple):
    """One object. The box is (x0, y0, x1, y1), and the polygon, if it has one, x and y by turns."""

    name: str
    box: tuple[float, ...]
    crowd: bool = False
    polygon: tuple[float, ...] = ()


@dataclass(frozen=True)
class Record:
    """What `origin`, a label file, says about `image`."""

    image: Path
    origin: Path
    labels: list[Label]
    relative: bool = False
    """Whether boxes are fractions of the image, not pixels."""
    size: tuple[float, float] = (0, 0)
    """The width and height that the file states, or zeros."""


@dataclass(frozen=True, eq=False)
class Sample:
    """An image of `shape` (height, width), with [N, 4] pixel boxes inside it."""

    image: Path
    shape: tuple[int, int]
    boxes: np.ndarray
    classes: np.ndarray
    crowd: np.ndarray
    """COCO's regions of many objects: neither trained on nor counted in a score."""
    band: Band = None
    unit: Unit | None = None
    polygons: Mapping[int, np.ndarray] = field(default_factory=dict)
    """[K, 2] pixel positions around those objects that have them, by the index of their box."""


def class_key(name: str) -> str:
    """Names with the same key are one class."""
    return name.strip().casefold()


def read_label_file(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device may never end
            raise DataError(f"{path}: not a plain file")
        if path.stat().st_size > MAX_LABEL_BYTES:
            raise DataError(f"{path}: larger than the limit of {MAX_LABEL_BYTES >> 30} GB for a label file")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines of a text file that are not blank, with their numbers."""
    try:
        lines = read_label_file(path).decode("utf-8-sig").splitlines()
    except UnicodeError as error:
        raise DataError(f"{path}: not UTF-8 text") from error
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


def check(record: Record, class_ids: Mapping[str, int], band: int | str | None, unit: Unit | None) -> Sample:
    """Hold a record against its image and the known classes, which are keyed by `class_key`."""
    with open_dataset(record.image) as dataset:
        height, width = dataset.shape
    where = f"{record.origin}: {record.image.name}"
    if all(record.size) and record.size != (width, height):
        log.warning("%s is %d × %d, not %g × %g as stated; check its boxes", where, width, height, *record.size)
    for label in record.labels:
        if class_key(label.name) not in class_ids:
            raise DataError(f"{where} has the unknown class {label.name!r}{suggest(label.name, class_ids)}")

    limits = np.array([width, height] * 2)
    stated = np.array([label.box for label in record.labels], float).reshape(-1, 4) * (limits if record.relative else 1)
    boxes = stated.clip(0, limits)
    sides = stated[:, 2:] - stated[:, :2]
    flat, empty = (sides == 0).any(axis=1), (boxes[:, 2:] <= boxes[:, :2]).any(axis=1)

    def first(which: np.ndarray) -> str:
        return f"{where} has a box ({', '.join(f'{value:g}' for value in stated[which][0])})"

    if (invalid := ~np.isfinite(stated).all(axis=1) | (sides < 0).any(axis=1)).any():
        raise DataError(f"{first(invalid)} whose corners are swapped or not numbers")
    if (outside := empty & ~flat).any():
        raise DataError(f"{first(outside)} outside the {width} × {height} image")
    if (over := (np.abs(boxes - stated) > ROUNDING).any(axis=1)).any():
        log.warning("%s partly outside the %d × %d image; it is clipped", first(over), width, height)
    if flat.any():
        log.warning("%s with no area; it is left out", first(flat))
    classes = np.array([class_ids[class_key(label.name)] for label in record.labels], int)
    crowd = np.array([label.crowd for label in record.labels], bool)
    drawn = (label.polygon for label, is_flat in zip(record.labels, flat, strict=True) if not is_flat)
    polygons = {
        index: (np.reshape(polygon, (-1, 2)) * (limits[:2] if record.relative else 1)).clip(0, limits[:2])
        for index, polygon in enumerate(drawn)
        if len(polygon) >= 6 and len(polygon) % 2 == 0 and np.isfinite(polygon).all()
    }
    return Sample(record.image, (height, width), boxes[~flat], classes[~flat], crowd[~flat], band, unit, polygons)
