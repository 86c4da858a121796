"""COCO: one JSON file for each split."""

import json
from pathlib import Path

import numpy as np

from sar_yolo.datasets.folder import Folder, split_named
from sar_yolo.datasets.samples import Label, Record, read_label_file
from sar_yolo.errors import DataError


def is_coco(path: Path) -> bool:
    """Whether a JSON file is meant as COCO labels, even if it is damaged."""
    content = read_label_file(path).strip()
    if split_named(path.stem) and not content.endswith((b"}", b"]")):
        return True  # cut short
    return all(key in content for key in (b'"file_name"', b'"annotations"')) and b'"caption"' not in content


def read_coco(path: Path, folder: Folder) -> tuple[list[Record], list[str]]:
    """The records, and the names of the categories in the order of their ids."""
    try:
        content = json.loads(read_label_file(path))
    except RecursionError as error:
        raise DataError(f"{path}: nested past the limit of about 1,000 levels") from error
    except MemoryError as error:
        raise DataError(f"{path}: too large for the memory that is free") from error
    except ValueError as error:
        raise DataError(f"{path}: not valid JSON: {error}") from error
    split = split_named(path.stem)
    entry, categories, records = None, {}, {}
    try:
        for entry in content["categories"]:
            if entry["name"] is None or not str(entry["name"]).strip():
                raise DataError(f"{path}: the category with id {entry['id']} has no name")
            categories[int(entry["id"])] = str(entry["name"])
        for entry in content["images"]:
            if str(entry["id"]) in records:
                raise DataError(f"{path}: two images have the id {entry['id']}")
            size = float(entry.get("width") or 0), float(entry.get("height") or 0)
            records[str(entry["id"])] = Record(folder.image(entry["file_name"], path, split), path, [], size=size)
        for entry in content["annotations"]:
            if (record := records.get(str(entry["image_id"]))) is None:
                raise DataError(f"{path}: an annotation is for image id {entry['image_id']}, which is not listed")
            if (name := categories.get(int(entry["category_id"]))) is None:
                raise DataError(f"{path}: {record.image.name} has the unlisted category id {entry['category_id']}")
            x, y, width, height = map(float, entry["bbox"])
            rings = entry.get("segmentation")  # a mask is a mapping, and is passed over
            polygon = tuple(np.hstack([(), *rings]).astype(float)) if isinstance(rings, list) else ()
            crowd = bool(int(entry.get("iscrowd") or 0))
            record.labels.append(Label(name, (x, y, x + width, y + height), crowd, polygon))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        place = "" if entry is None else f"; the last entry read was {json.dumps(entry, ensure_ascii=False)[:120]}"
        raise DataError(f"{path}: not COCO detection labels: {cause}{place}") from error
    return list(records.values()), [categories[key] for key in sorted(categories)]
