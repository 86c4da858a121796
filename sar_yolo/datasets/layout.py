"""Finds a data set's splits, from a data YAML or from the folder as published."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sar_yolo.catalog import DATA
from sar_yolo.datasets.coco import is_coco
from sar_yolo.datasets.folder import SPLIT_WORDS, Folder, home_of, split_named, words_of
from sar_yolo.datasets.samples import class_key, read_lines
from sar_yolo.documents import read_yaml
from sar_yolo.errors import DataError, UsageError
from sar_yolo.raster.radiometry import Unit, parse_unit

log = logging.getLogger(__name__)

KEYS = ("path", "train", "val", "test", "names", "band", "unit")
Splits = dict[str, list[Path]]
"""Each entry is a COCO file, a text file that lists images, a folder of images, or one image."""


@dataclass(frozen=True)
class Layout:
    """Where a data set's parts are. `names` is empty unless the data set declares its classes."""

    folder: Folder
    splits: Splits
    names: dict[int, str] = field(default_factory=dict)
    band: int | str | None = None
    unit: Unit | None = None


def find_layout(data: str | Path) -> Layout:
    """The layout of a folder, a data YAML, or one of the data YAMLs that ship with the package."""
    path = Path(data).expanduser()
    if path.is_dir():
        described = [file for file in sorted(path.glob("[!.]*.[yY]*[mM][lL]")) if _describes_data(file)]
        described = [file for file in described if file.stem in ("data", "dataset")] or described
        if len(described) > 1:
            raise DataError(f"{path}: holds {described[0].name} and {described[1].name}; name the one to use")
        return _from_yaml(described[0], path) if described else _from_folder(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        if path.is_file():
            return _from_yaml(path, path.parent)
        if path.name == str(data) and (DATA / path).is_file():
            return _from_yaml(DATA / path, Path())
    raise DataError(f"{data}: {'expected a folder or a data YAML' if path.exists() else 'no such file or folder'}")


def _describes_data(path: Path) -> bool:
    if path.stem in ("data", "dataset"):
        return True
    try:
        content = read_yaml(path, DataError)
    except DataError:
        return False  # some other tool's file
    return "names" in content or any(isinstance(content.get(split), str | list) for split in SPLIT_WORDS)


def _from_yaml(path: Path, base: Path) -> Layout:
    """A `download` key, which Ultralytics would run, is never looked at."""
    content = read_yaml(path, DataError)
    stated = Path(os.path.expanduser(str(content.get("path") or "")))  # noqa: PTH111  # ~bob may be unknown here
    entries: dict[str, list[str]] = defaultdict(list)
    for key, value in content.items():
        if words_of(key)[:1] in (["train"], ["val"], ["test"]) and (split := split_named(key)):
            entries[split] += map(str, value if isinstance(value, list) else [value] if value else [])
        elif key not in (*KEYS, "name") and (near := get_close_matches(key, KEYS, 1, 0.8)):
            raise DataError(f"{path}: unknown key {key!r}; did you mean {near[0]}?")
    # `path` often names where the data set lay on its author's machine, while the YAML lies inside the data set.
    roots = [root for root in (base / stated, stated) if root.is_dir()] + ([base] if entries else [])
    if not roots:
        raise DataError(f"{path}: its folder {stated} is missing (data is never downloaded)")
    root = roots[0]

    splits: Splits = defaultdict(list)
    for split, values in entries.items():
        for entry in values:
            candidates = (root / entry.removeprefix("../"), root / entry)  # Roboflow writes `../train/images`
            if found := next((candidate for candidate in candidates if candidate.exists()), None):
                splits[split].append(found.resolve() if found.parts.count("..") > root.parts.count("..") else found)
            elif split == "train":
                raise DataError(f"{path}: {stated / entry} is missing (data is never downloaded)")
            else:
                log.warning("%s: %s is missing, and is left out of its %s split", path, stated / entry, split)
    outside = [entry for found in splits.values() for entry in found if not entry.is_relative_to(root)]
    folder = Folder(root, map(home_of, outside))
    try:
        unit = parse_unit(str(content["unit"])) if content.get("unit") else None
    except UsageError as error:
        raise DataError(f"{path}: {error}") from error
    names = _class_names(content.get("names"), path) or _listed_names(folder)
    return Layout(folder, dict(splits) or _discover(folder), names, content.get("band"), unit)


def _class_names(names: Any, path: Path) -> dict[int, str]:
    try:
        pairs = (
            names.items() if isinstance(names, dict) else enumerate([names] if isinstance(names, str) else names or [])
        )
        return dict(sorted((int(index), str(index if name is None else name)) for index, name in pairs))
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{path}: `names` must be a list, or map numbers to names") from None


def _from_folder(root: Path) -> Layout:
    folder = Folder(root)
    return Layout(folder, _discover(folder), _listed_names(folder))


def _listed_names(folder: Folder) -> dict[int, str]:
    paths = (path for path in folder.files if path.name == "classes.txt" or path.suffix == ".names")
    lists = {path: [line for _, line in read_lines(path)] for path in paths}
    longest = max(lists, key=lambda path: len(lists[path]), default=None)
    for path, names in lists.items():
        if longest and list(map(class_key, names)) != list(map(class_key, lists[longest][: len(names)])):
            raise DataError(f"{path}: its classes differ from those in {longest}")
    return dict(enumerate(lists[longest])) if longest else {}


def _discover(folder: Folder) -> Splits:
    """COCO files come first, as their boxes are the most exact; then lists of images; then the folders' names."""
    coco = [path for path in folder.with_suffix(".json") if is_coco(path)]
    named = _by_split(folder, coco, lambda path: split_named(path.stem) or folder.split_of(path))
    if named and ("train" in named or not (folder.with_suffix(".xml") or folder.with_suffix(".txt"))):
        others = [path for path in coco if not folder.split_of(path) and not SPLIT_WORDS.keys() & words_of(path.stem)]
        return {path.stem: [path] for path in others} | named
    if len(coco) == 1 and not named:
        return {"train": coco}

    lists = [
        path
        for path in folder.with_suffix(".txt")
        if words_of(path.stem)[:1] in (["train"], ["trainval"], ["val"], ["test"])
        and not folder.has_image(path.stem)
        and (split_named(path.stem) in SPLIT_WORDS or _lists_images(path, folder))
        and path.parent.name not in ("Layout", "Segmentation", "Action")  # VOC's other tasks
        and "labels" not in path.parent.relative_to(folder.root).parts
    ]
    if listed := _by_split(folder, lists, lambda path: split_named(path.stem)):
        return listed

    images: Splits = defaultdict(list)
    for path in filter(folder.is_image, folder.files):
        images[folder.split_of(path) or ""].append(path)
    unsplit = images.pop("", [])
    if not images and not unsplit:
        raise DataError(f"{folder.root}: holds no images")
    return dict(images) or {"train": unsplit}


def _lists_images(path: Path, folder: Folder) -> bool:
    return any(folder.has_image(line) or folder.has_image(Path(line).stem) for _, line in read_lines(path))


def _by_split(folder: Folder, paths: list[Path], name: Callable[[Path], str | None]) -> Splits:
    splits: Splits = {}
    for path in paths:
        if split := name(path):
            if split in splits:
                raise DataError(
                    f"{folder.root}: both {splits[split][0]} and {path} could be its {split} split; "
                    "name a deeper folder, or choose in a data YAML"
                )
            splits[split] = [path]
    if everything := splits.pop("trainval", None):
        splits.setdefault("train", everything)
    return splits
