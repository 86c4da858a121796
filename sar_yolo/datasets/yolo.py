"""YOLO: one text file for each image, with a class and a box or polygon in fractions of the image on each line."""

from collections.abc import Mapping
from pathlib import Path

from sar_yolo.datasets.samples import Label, Record, read_lines
from sar_yolo.errors import DataError


def read_yolo(path: Path, image: Path, names: Mapping[int, str]) -> Record:
    """Without `names`, each class is named by its number."""
    labels = []
    for number, line in read_lines(path):
        where = f"{path}: line {number}"
        try:
            index, *values = map(float, line.split())
        except ValueError:
            raise DataError(f"{where}: expected numbers with spaces between them, not {line[:60]!r}") from None
        if len(values) == 4:
            x, y, width, height = values
            box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        elif len(values) >= 6 and len(values) % 2 == 0:
            box = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        else:
            raise DataError(f"{where}: expected `class x y width height`, but it has {len(values) + 1} values")
        if not index.is_integer() or index < 0 or (names and index not in names):
            known = f"; the classes are {', '.join(f'{key} ({name})' for key, name in names.items())}" if names else ""
            raise DataError(f"{where}: unknown class {index:g}{known}")
        labels.append(Label(names.get(int(index), str(int(index))), box, polygon=tuple(values)))
    return Record(image, path, labels, relative=True)
