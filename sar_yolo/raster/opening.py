"""Opens local rasters through GDAL without letting a file reach the network or run code."""

import math
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Interleaving
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from sar_yolo.errors import RasterError
from sar_yolo.raster.markup import LimitError, read_xml
from sar_yolo.raster.vrt import is_vrt, vrt_sources

DRIVERS = ["GTiff", "PNG", "JPEG", "BMP", "JP2OpenJPEG"]
MASKS, OVERVIEWS = (".msk", ".MSK"), (".ovr", ".OVR")
MAX_PIXELS, MAX_SIDE, MAX_BANDS, MAX_BLOCK_BYTES = 10**11, 5_000_000, 1024, 4 << 30
MAX_VRT_DEPTH, MAX_VRT_SOURCES = 8, 100_000
CACHE, MAX_CACHE, CACHED_ROWS = 128 << 20, 768 << 20, 2400
GDAL_OPTIONS = {
    "GDAL_CACHEMAX": CACHE,  # the default is a share of the machine's memory
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # listing a folder per file is quadratic; sidecars are still found
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a truncated JPEG reads as grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # the fast path does not report a truncated PNG
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}

_filters = threading.Lock()  # `catch_warnings` swaps a global


@contextmanager
def open_dataset(path: Path) -> Iterator[DatasetReader]:
    """Open `path`. Any GDAL failure, also in later reads, becomes a `RasterError`."""
    with rasterio.Env(**GDAL_OPTIONS), open_file(path) as dataset, reading(path):
        # A file in strips is decoded by whole rows of all bands, and those must stay until their last tile is read.
        wanted = min(CACHED_ROWS * dataset.block_shapes[0][1] * _pixel_bytes(dataset.dtypes), MAX_CACHE)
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
    if is_vrt(path) and path.is_file():
        _check_vrt(path, {})
    return _open(path)


def open_with(name: str | Path, drivers: list[str]) -> DatasetReader:
    """Open a name that GDAL knows, with no driver but `drivers`."""
    try:
        with _filters, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = DatasetReader(name, driver=drivers)
    except UnicodeError as error:
        raise RasterError(f"{name}: GDAL cannot open a name that is not UTF-8") from error
    if excess := _excess(dataset):
        dataset.close()
        raise RasterError(f"{name}: {excess}")
    return dataset


def _excess(dataset: DatasetReader) -> str | None:
    """The limit that a raster is past."""
    size = f"{dataset.width} × {dataset.height}"
    if dataset.width * dataset.height > MAX_PIXELS:
        return f"{size} is past the limit of {MAX_PIXELS // 10**9} gigapixels"
    if max(dataset.shape) > MAX_SIDE:
        return f"{size} is past the limit of {MAX_SIDE:,} pixels a side"
    if not 0 < dataset.count <= MAX_BANDS:
        return f"has {dataset.count:,} bands, and the limit is 1 to {MAX_BANDS:,}"
    together = dataset.dtypes if dataset.interleaving is Interleaving.pixel else dataset.dtypes[:1]
    if math.prod(dataset.block_shapes[0]) * _pixel_bytes(together) > MAX_BLOCK_BYTES:
        return f"is stored in blocks past the limit of {MAX_BLOCK_BYTES >> 30} GB; save it as a tiled TIFF"
    return None


def _pixel_bytes(dtypes: Iterable[str]) -> int:
    return sum(4 if name == "complex_int16" else np.dtype(name).itemsize for name in dtypes)


def _open(path: Path, sidecars: Iterable[str] = MASKS) -> DatasetReader:
    """Open `path`, if those of its `sidecars` that exist are images. GDAL would open them with any driver."""
    if not os.path.isfile(path):  # noqa: PTH113  # which is False for a name that is too long
        raise RasterError(f"{path}: no such file")
    if path.stat().st_size == 0:
        raise RasterError(f"{path}: the file is empty")
    for sidecar in map(Path, filter(os.path.isfile, (f"{path}{end}" for end in sidecars))):
        if sidecar.stat().st_size:
            _check_source(sidecar)
    try:
        with suppress(OSError), Path(f"{path}.aux.xml").open("rb") as stream:
            read_xml(stream)
        return open_with(path.absolute(), ["VRT"] if is_vrt(path) else DRIVERS)
    except LimitError as error:
        raise RasterError(f"{path}: its .aux.xml {error}") from error
    except RasterioError as error:
        cause = "not a TIFF, PNG, JPEG, JPEG 2000, BMP or VRT image" if "not recognized" in str(error) else error
        raise RasterError(f"{path}: cannot be opened: {cause}") from error


def _check_source(path: Path) -> None:
    """Check a file that GDAL will open by itself, and may read reduced, from its overviews."""
    with _open(path, MASKS + OVERVIEWS) as dataset:
        if elsewhere := dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise RasterError(f"{path}: keeps its overviews in {elsewhere}, which is not opened")


def _check_vrt(vrt: Path, checked: dict[Path, int], depth: int = 1) -> int:
    """Refuse a VRT unless all that it names are local images. GDAL would fetch the others, or read them as fill.

    Returns how many sources it stands for, with each of a nested VRT's counted as often as it is reached.
    """
    if depth > MAX_VRT_DEPTH:
        raise RasterError(f"{vrt}: VRTs are nested past the limit of {MAX_VRT_DEPTH}")
    total = 0
    for source in vrt_sources(vrt):
        if (key := source.absolute()) not in checked:  # not resolved, as each name has its own sidecars
            checked[key] = _check_vrt(source, checked, depth + 1) if is_vrt(source) else 1
            _check_source(source)
        if (total := total + checked[key]) > MAX_VRT_SOURCES:
            raise RasterError(f"{vrt}: is past the limit of {MAX_VRT_SOURCES:,} sources, with those of nested VRTs")
    return total
