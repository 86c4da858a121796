"""Turns the files, folders and globs that a user names into a list of rasters."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from sar_yolo.errors import RasterError
from sar_yolo.raster.safe import MANIFEST, folder_of, is_measurement, is_product, is_product_folder, is_zip, zipped_name

log = logging.getLogger(__name__)

RASTER_SUFFIXES = frozenset({".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp", ".jp2", ".vrt"})

SIDECAR = re.compile(r"\.(aux\.xml|aux|ovr|msk)$", re.IGNORECASE)

Raster = TypeVar("Raster")


def is_raster(path: Path) -> bool:
    """Whether the name is that of an image, and not of a sidecar or a hidden file such as `._a.tif`."""
    return path.suffix.lower() in RASTER_SUFFIXES and not path.name.startswith(".")


def walk(folder: Path) -> Iterator[Path]:
    """Every file below `folder` that is not hidden, in a fixed order. Links are followed, but never in a circle."""

    def warn(error: OSError) -> None:
        log.warning("%s: passed over: %s", error.filename, error.strerror)

    for parent, folders, names in os.walk(folder, onerror=warn, followlinks=True):
        here = Path(parent)
        trail = [step.resolve() for step in (here, *here.parents)]
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not any(step.is_relative_to((here / name).resolve()) for step in trail)
        )
        yield from (here / name for name in sorted(names) if not name.startswith("."))


def expand(source: str | Path) -> list[Path]:
    """The rasters and products that `source` names: itself, those below a folder, or those that match a glob."""
    try:
        return _expand(source)
    except OSError as error:
        raise RasterError(f"{source}: {error.strerror}") from error


def _expand(source: str | Path) -> list[Path]:
    path = Path(os.path.expanduser(source))  # noqa: PTH111  # which leaves a name such as `~a.tif` alone
    if path.is_file() or is_product_folder(path):
        return [path]
    if path.is_dir():
        matches = [path]
    else:
        matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
        if not matches:
            raise RasterError(f"{source}: no such file")
    found = _once(entry for match in matches for entry in _find(match))
    if not found:
        raise RasterError(f"{source}: holds no rasters ({', '.join(sorted(RASTER_SUFFIXES))}) or SAFE products")
    return found


def _once(keyed: Iterable[tuple[object, Any]]) -> list[Any]:
    """One raster for each key: the first, or the folder of a product that is there in several forms."""
    found: dict[object, Any] = {}
    for key, raster in keyed:
        if (earlier := found.setdefault(key, raster)) is not raster and earlier.resolve() != raster.resolve():
            # Two measurement files, or a zip and the quicker folder that it was unpacked to.
            found[key] = raster if raster.is_dir() else folder_of(raster) or earlier
    return list(found.values())


def _find(match: Path) -> Iterator[tuple[object, Path]]:
    """The rasters and products in a file or folder, each with a key that all forms of one product share."""
    for file in walk(match) if match.is_dir() else [match]:
        if folder := folder_of(file):
            if file.name == MANIFEST or folder.is_relative_to(match):
                yield _product_key(folder.parent, folder.name), folder
            elif is_measurement(file):
                yield _product_key(folder.parent, folder.name), file
        elif is_raster(file):
            yield file, file
        elif is_zip(file) and not file.name.startswith(".") and (name := zipped_name(file)):
            yield _product_key(file.parent, name if _is_unique(name) else file.stem), file


def _is_unique(name: str) -> bool:
    return bool(re.match(r"S1[A-Z]_.*_\d{8}T\d{6}_", name))


def _product_key(parent: Path, name: str) -> object:
    stem = name.removesuffix(".SAFE")
    return stem if _is_unique(name) else (parent, stem)


def distinct(rasters: Iterable[Raster]) -> list[Raster]:
    """`rasters` with each file and product once, and no sidecar of another, as a shell's glob names them too.

    Arrays are all kept.
    """

    def key(position: int, raster: object) -> object:
        if not isinstance(raster, Path):
            return position
        return next(_find(raster.resolve()), (raster.resolve(),))[0] if is_product(raster) else raster.resolve()

    found = _once((key(position, raster), raster) for position, raster in enumerate(rasters))
    names = {str(raster) for raster in found if isinstance(raster, Path)}
    sidecars = {name for name in names if SIDECAR.search(name) and SIDECAR.sub("", name) in names}
    return [raster for raster in found if not (isinstance(raster, Path) and str(raster) in sidecars)]
