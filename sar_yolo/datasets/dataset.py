"""Reads a VOC, COCO or YOLO data set where it lies. Nothing is written into it."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from sar_yolo.datasets.coco import read_coco
from sar_yolo.datasets.folder import Folder
from sar_yolo.datasets.layout import find_layout
from sar_yolo.datasets.pairing import read_label_files
from sar_yolo.datasets.samples import Record, Sample, check, class_key, read_lines
from sar_yolo.errors import DataError
from sar_yolo.raster.sources import is_raster, walk

log = logging.getLogger(__name__)

FEW_IMAGES, MANY_IMAGES = 2, 10  # a class in few images is likely a slip if another is in many


@dataclass(frozen=True)
class Dataset:
    """Checked samples by split. Their classes index `names`."""

    source: str
    names: tuple[str, ...]
    splits: dict[str, list[Sample]]
    band: int | str | None = None
    """The band that was chosen, if one was."""

    def samples(self) -> list[Sample]:
        return [sample for samples in self.splits.values() for sample in samples]


def load_dataset(data: str | Path, band: int | str | None = None) -> Dataset:
    """`band` replaces that of a data YAML."""
    layout = find_layout(data)
    band = layout.band if band is None else band
    records: dict[str, list[Record]] = defaultdict(list)
    categories: list[str] = []
    listed: dict[str, list[Path]] = defaultdict(list)
    for split, entries in layout.splits.items():
        for entry in entries:
            if entry.suffix.lower() == ".json":
                found, names = read_coco(entry, layout.folder)
                records[split] += found
                categories += names
            else:
                listed[split] += _images_in(entry, layout.folder, split)
    if listed:
        for split, found in read_label_files(listed, layout).items():
            records[split] += found

    everything = [record for found in records.values() for record in found]
    classes = _distinct_classes(list(layout.names.values())) or _used_classes(everything, categories)
    if not classes:
        raise DataError(f"{data}: has no labelled objects")
    ids = {class_key(name): index for index, name in enumerate(classes)}
    splits = {
        split: [check(record, ids, band, layout.unit) for record in sorted(found, key=lambda r: r.image)]
        for split, found in records.items()
        if found
    }
    trains = [name for name in splits if name.startswith("train")]
    if len(trains) == 1:  # such as `train_ships`
        splits["train"] = splits.pop(trains[0])
    return Dataset(str(data), tuple(classes), splits, band)


def _images_in(entry: Path, folder: Folder, split: str) -> list[Path]:
    if entry.is_dir():
        return list(filter(is_raster, walk(entry)))
    if is_raster(entry):
        return [entry]
    return [folder.image(line, entry, split) for _, line in read_lines(entry)]


def _distinct_classes(names: list[str]) -> list[str]:
    """One spelling for each class, in order: lower case if there are several."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for name in names:
        spellings[class_key(name)].add(name.strip())
    return [max(found) for found in spellings.values()]


def _used_classes(records: list[Record], order: list[str]) -> list[str]:
    """The classes of a data set that declares none: those in use, in `order` or else sorted."""
    users: dict[str, dict[Path, Path]] = defaultdict(dict)
    for record in records:
        for label in record.labels:
            users[class_key(label.name)][record.image] = record.origin
    common = [key for key, origins in users.items() if len(origins) >= MANY_IMAGES]
    for key, origins in users.items():
        if common and len(origins) <= FEW_IMAGES:
            rare = f"{next(iter(origins.values()))}: the class {key!r} is in only {len(origins)} of the images"
            if near := get_close_matches(key, common, 1, 0.7):
                raise DataError(f"{rare}; correct it to {near[0]!r}, or list both under `names` in a data.yaml")
            log.warning("%s; is it a slip?", rare)
    spelt = {label.name for record in records for label in record.labels}
    ranked = sorted(spelt, key=lambda name: (int(name) if name.isdecimal() else 0, class_key(name)))
    return _distinct_classes([name for name in order if class_key(name) in users] + ranked)
