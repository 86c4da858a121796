"""The files behind a scene, and whether they have changed."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sar_yolo.detector import Raster
from sar_yolo.errors import RasterError
from sar_yolo.raster.mosaic import Mosaic
from sar_yolo.raster.opening import MASKS, OVERVIEWS
from sar_yolo.raster.safe import MANIFEST, folder_of
from sar_yolo.raster.sources import walk
from sar_yolo.raster.vrt import is_vrt, vrt_sources


class Input(NamedTuple):
    raster: Raster
    files: list[str]
    size: int
    """In bytes."""
    fingerprint: str | None
    """`PLACE-STATE`: digests of where the scene is, and of its files' sizes and times. An array has none."""

    @classmethod
    def of(cls, raster: Raster) -> "Input":
        if isinstance(raster, np.ndarray):
            return cls(raster, [], raster.nbytes, None)
        paths = sorted(map(home, raster.paths if isinstance(raster, Mosaic) else [raster]))
        states: dict[str, tuple[int, int]] = {}
        seen: set[Path] = set()
        for file in (file for path in paths for file in _files(path, seen)):
            with suppress(OSError):
                status = os.stat(file)  # noqa: PTH116  # most do not exist, and a Path for each triples the time
                states[file] = status.st_size, status.st_mtime_ns
        fingerprint = f"{_digest([str(path.resolve()) for path in paths])}-{_digest(list(states.values()))}"
        return cls(raster, list(states), sum(size for size, _ in states.values()), fingerprint)

    @property
    def name(self) -> str:
        return "array" if isinstance(self.raster, np.ndarray) else str(self.raster)


def home(path: Path) -> Path:
    """The absolute path of a file or product, whether that is named by its folder or its manifest."""
    path = path.parent if path.name == MANIFEST else path
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _files(path: Path, seen: set[Path]) -> Iterator[str]:
    """Every file that GDAL may read for `path`. Some need not exist."""
    if folder := path if path.is_dir() else folder_of(path):
        yield from map(str, walk(folder))
        return
    stem, kind = str(path.with_suffix("")), path.suffix[1:].lower()
    yield str(path)
    yield from (f"{path}{end}" for end in (".aux.xml", ".aux", ".AUX", *MASKS, *OVERVIEWS))
    for end in (f"{kind[:1]}{kind[-1:]}w", f"{kind}w", "wld", "tab", "aux"):
        yield from (f"{stem}.{end}", f"{stem}.{end.upper()}")
    if is_vrt(path):
        with suppress(RasterError):  # the search says what is wrong
            for source in map(home, vrt_sources(path)):
                if source not in seen:
                    seen.add(source)
                    yield from _files(source, seen)
