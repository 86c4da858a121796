"""Opens local rasters through GDAL without letting a file reach the network or run code."""

import os
import warnings
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from sar_yolo.errors import RasterError

DRIVERS = ["GTiff", "PNG", "JPEG", "BMP", "JP2OpenJPEG"]
MAX_PIXELS = 10**11
MAX_VRT_DEPTH = 8
CACHE, MAX_CACHE, CACHED_ROWS = 128 << 20, 768 << 20, 2400
GDAL_OPTIONS = {
    "GDAL_CACHEMAX": CACHE,  # the default is a share of the machine's memory
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # listing a folder per file is quadratic; sidecars are still found
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a truncated JPEG reads as grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # the fast path does not report a truncated PNG
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


@contextmanager
def open_dataset(path: Path) -> Iterator[DatasetReader]:
    """Open `path`. Any GDAL failure, also in later reads, becomes a `RasterError`."""
    with rasterio.Env(**GDAL_OPTIONS), open_file(path) as dataset, reading(path):
        # A file in strips is decoded by whole rows of all bands, and those must stay until their last tile is read.
        depth = sum(4 if name == "complex_int16" else np.dtype(name).itemsize for name in dataset.dtypes)
        wanted = min(CACHED_ROWS * dataset.block_shapes[0][1] * depth, MAX_CACHE)
        with rasterio.Env(GDAL_CACHEMAX=wanted) if wanted > CACHE else nullcontext():
            yield dataset


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Reports a failed read as the fault of `source`."""
    try:
        yield
    except RasterioError as error:
        raise RasterError(f"{source}: truncated or damaged: {error.__cause__ or error}") from error


def open_file(path: Path) -> DatasetReader:
    """Open an image or a VRT, for a caller that has set `GDAL_OPTIONS` and will close it."""
    _check_sources(path, set())
    return _open(path)


def open_with(name: str | Path, drivers: list[str]) -> DatasetReader:
    """Open a name that GDAL knows, with no driver but `drivers`."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = DatasetReader(name, driver=drivers)
    except UnicodeError as error:
        raise RasterError(f"{name}: GDAL cannot open a name that is not UTF-8") from error
    if dataset.width * dataset.height > MAX_PIXELS:
        dataset.close()
        raise RasterError(f"{name}: {dataset.width} × {dataset.height} is past the limit of 100 gigapixels")
    return dataset


def _is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def _open(path: Path) -> DatasetReader:
    if not path.is_file():
        raise RasterError(f"{path}: no such file")
    if path.stat().st_size == 0:
        raise RasterError(f"{path}: the file is empty")
    try:
        return open_with(path.absolute(), ["VRT"] if _is_vrt(path) else DRIVERS)
    except RasterioError as error:
        cause = "not a TIFF, PNG, JPEG, JPEG 2000, BMP or VRT image" if "not recognized" in str(error) else error
        raise RasterError(f"{path}: cannot be opened: {cause}") from error


def vrt_sources(path: Path) -> Iterator[Path]:
    """The files that a VRT names, each of which must be local."""
    try:
        nodes = list(ET.parse(path).iter())
    except (ET.ParseError, OSError, ValueError, LookupError) as error:
        raise RasterError(f"{path}: cannot be opened as a VRT: {error}") from error
    for node in nodes:
        if node.tag.rpartition("}")[2].lower() in {"sourcefilename", "sourcedataset"}:
            relative = {key.lower(): value for key, value in node.attrib.items()}.get("relativetovrt") == "1"
            source = (path.resolve().parent if relative else Path()) / (node.text or "")
            if not os.path.isfile(source):  # noqa: PTH113  # which is False for a name that is too long
                raise RasterError(f"{path}: its source {node.text} is not a local file")
            yield source


def _check_sources(path: Path, checked: set[Path], depth: int = 0) -> None:
    """Refuse a VRT unless all that it names are local images. GDAL would fetch the others, or read them as fill."""
    if not _is_vrt(path) or not path.is_file():
        return
    if depth >= MAX_VRT_DEPTH:
        raise RasterError(f"{path}: VRTs are nested past the limit of {MAX_VRT_DEPTH}")
    for source in vrt_sources(path):
        if source.resolve() not in checked:
            _check_sources(source, checked, depth + 1)
            _open(source).close()
            checked.add(source.resolve())
