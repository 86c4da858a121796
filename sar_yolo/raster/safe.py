"""Opens Sentinel-1 SAFE products through GDAL's driver, which passes over missing parts in silence if we let it."""

import math
import os
import posixpath
import re
import xml.etree.ElementTree as ET
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import IO

from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from sar_yolo.errors import RasterError
from sar_yolo.raster.bands import Band, rank_bands
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.heights import at_water_level
from sar_yolo.raster.markup import LimitError, parse_xml, read_xml
from sar_yolo.raster.opening import open_with
from sar_yolo.raster.planes import FilePlane
from sar_yolo.raster.times import acquisition_time

MANIFEST = "manifest.safe"
CONTENTS = frozenset({MANIFEST, "annotation", "measurement", "preview", "support"})
PARTS = {  # what the driver needs of each polarisation
    "measurement": "s1level1measurementschema",
    "annotation": "s1level1productschema",
    "calibration": "s1level1calibrationschema",
}
GRID_COLUMNS = ("pixel", "line", "longitude", "latitude", "height", "incidenceAngle")
MAX_PIXEL_BYTES, MAX_TAG_BYTES = 16, 64 << 20  # a measurement that holds more is padded, as in a zip bomb
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def is_product_folder(path: Path) -> bool:
    return path.is_dir() and (path.suffix.upper() == ".SAFE" or os.path.isfile(path / MANIFEST))  # noqa: PTH113


def folder_of(path: Path) -> Path | None:
    """The product folder that `path` is a part of."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100  # which leaves links alone
    for depth, part in enumerate((whole, *whole.parents[:2])):
        if part.name in CONTENTS and is_product_folder(part.parent):
            return path.parents[depth] if len(path.parts) > depth + 1 else part.parent
    return None


def is_measurement(path: Path) -> bool:
    """Whether `path` is a measurement file that the manifest above it lists."""
    if folder := folder_of(path):
        with suppress(OSError, LimitError), (folder / MANIFEST).open("rb") as stream:
            return os.fsencode(f'measurement/{path.name}"') in read_xml(stream)
    return False


def is_product(path: Path) -> bool:
    """Whether `path` is one of the ways to name a product."""
    return path.name == MANIFEST or is_zip(path) or is_product_folder(path) or is_measurement(path)


def zipped_name(path: Path) -> str | None:
    """The name of the product in a zip, if it holds one or is a broken download of one."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [Path(name) for name in _manifests(archive)]
            folders = re.findall(r"[^/\n]+\.SAFE(?=/)", "\n".join(archive.namelist()))
        return names[0].parent.name or path.stem if names else next(iter(folders), None)
    except (OSError, *ZIP_ERRORS):
        with suppress(OSError), path.open("rb") as file:
            if b".SAFE/" in file.read(1024):
                return path.stem
        return path.stem if re.match("S1[A-Z]_", path.name) else None


def _manifests(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if posixpath.basename(name) == MANIFEST]


def _end_of_pixels(tiff: DatasetReader) -> int:
    """The byte at which the last strip or tile ends."""
    row, col = ((side - 1) // block for side, block in zip(tiff.shape, tiff.block_shapes[0], strict=True))
    return sum(int(tiff.get_tag_item(f"BLOCK_{key}_{col}_{row}", "TIFF", 1) or 0) for key in ("OFFSET", "SIZE"))


class Product:
    """A GRD product in which every part of the wanted polarisations is present."""

    def __init__(self, path: Path, band: Band) -> None:
        self.path = path
        self._zip = path if is_zip(path) else None
        with self._reporting("the zip"):
            self._root = self._find_root()
        manifest = self._manifest()
        self.time = acquisition_time(
            {"ACQUISITION_START_TIME": manifest.findtext(".//{*}acquisitionPeriod/{*}startTime", "")}
        )
        self._files = self._list_files(manifest)
        for name in (name for files in self._files.values() for part, name in files.items() if part != "measurement"):
            # GDAL parses those of every polarisation, and does without any that is missing or damaged.
            with self._reporting(name), suppress(OSError, KeyError, *ZIP_ERRORS), self._open(name) as stream:
                read_xml(stream)
        names = list(self._files)
        if is_measurement(path):
            names = [name for name in names if self._files[name].get("measurement", "").endswith(f"/{path.name}")]
        self.polarisations = [names[number - 1] for number in rank_bands(names, band, str(path))]
        """In order of preference."""
        self._shapes: dict[str, tuple[int, int]] = {}
        faults = {name: fault for name in self.polarisations if (fault := self._fault(name))}
        if faults:
            whole = [name for name in self.polarisations if name not in faults]
            hint = f"; band {whole[0]} can be searched alone" if whole else ""
            raise RasterError(f"{path}: incomplete product: {next(iter(faults.values()))}{hint}")
        name = self._files[self.polarisations[0]]["annotation"]
        annotation = self._xml(name)
        self._swath = annotation.findtext("adsHeader/swath")
        self.georeference = self._locate(name, annotation)

    @contextmanager
    def open(self, polarisation: str) -> Iterator[FilePlane]:
        name = f"SENTINEL1_CALIB:UNCALIB:{self._gdal(MANIFEST)}:{self._swath}_{polarisation}:AMPLITUDE"
        files = self._files[polarisation]
        try:
            dataset = open_with(name, ["SAFE"])
        except RasterioError as error:
            for part in ("annotation", "calibration"):
                self._xml(files[part])  # names the one that is damaged, which GDAL does not
            raise RasterError(f"{self.path}: cannot be opened: {error}") from error
        with dataset, self._verifying(files["measurement"]):
            if dataset.count != 1 or dataset.shape != self._shapes[polarisation]:
                raise RasterError(f"{self.path}: {files['measurement']} does not match its annotation")
            plane = FilePlane(dataset, None, str(self.path))
            plane.band = f"band {polarisation}"
            yield plane

    @contextmanager
    def _verifying(self, name: str) -> Iterator[None]:
        """Holds a zipped file against its checksum while it is searched. GDAL would read damage as pixels."""
        if not self._zip:
            yield
            return
        abandoned = Event()
        with ThreadPoolExecutor(1) as pool:

            def read_through() -> None:
                with self._reporting(name), self._open(name) as file:
                    while not abandoned.is_set() and file.read(1 << 22):
                        pass

            verdict = pool.submit(read_through)
            try:
                yield
                verdict.result()
            finally:
                abandoned.set()

    def _locate(self, name: str, annotation: ET.Element) -> Georeference:
        try:
            spacing = float(annotation.findtext("imageAnnotation/imageInformation/rangePixelSpacing", ""))
            points = annotation.iterfind("geolocationGrid/*/geolocationGridPoint")
            grid = [[float(point.findtext(column, "")) for column in GRID_COLUMNS] for point in points]
            return at_water_level(str(self.path), grid, spacing)
        except ValueError as error:
            raise RasterError(f"{self.path}: {name} has no usable geolocation grid: {error}") from error

    def _find_root(self) -> str:
        if not self._zip:
            return str((self.path if self.path.is_dir() else folder_of(self.path) or self.path.parent).absolute())
        with zipfile.ZipFile(self._zip) as archive:
            manifests = _manifests(archive)
        if len(manifests) != 1:
            found = f"{len(manifests)} products; unpack it" if manifests else f"no Sentinel-1 product: no {MANIFEST}"
            raise RasterError(f"{self.path}: the zip holds {found}")
        return posixpath.dirname(manifests[0])

    def _manifest(self) -> ET.Element:
        """The manifest, if it is that of a GRD product and names nothing outside it."""
        if self._size(MANIFEST) is None:
            raise RasterError(f"{self.path}: incomplete product: {MANIFEST} is missing")
        manifest = self._xml(MANIFEST)
        for node in manifest.iter():  # GDAL ignores case, and takes an element for an attribute
            for key, value in (*node.attrib.items(), (node.tag, node.text or "")):
                is_inside = re.fullmatch(r"[\w.-][\w./-]*", value) and ".." not in value.split("/")
                if key.rpartition("}")[2].lower() == "href" and not is_inside:
                    raise RasterError(f"{self.path}: its manifest names {value}, which is outside the product")
        kind = manifest.findtext(".//{*}productType")
        if kind != "GRD":
            found = f"Sentinel-1 {kind} products are not read" if kind else "not a Sentinel-1 product"
            raise RasterError(f"{self.path}: {found}; use a Sentinel-1 GRD product")
        return manifest

    def _list_files(self, manifest: ET.Element) -> dict[str, dict[str, str]]:
        """The file of each polarisation and part."""
        files: dict[str, dict[str, str]] = defaultdict(dict)
        for part, schema in PARTS.items():
            for node in manifest.iterfind("dataObjectSection/dataObject"):
                if node.get("repID", "").lower() != schema:
                    continue
                for location in node.iterfind("byteStream/fileLocation"):
                    name = posixpath.normpath(location.get("href", ""))
                    match = re.search(r"\b(hh|hv|vh|vv)\b", posixpath.basename(name))
                    if not match or files[match[1].upper()].setdefault(part, name) != name:
                        raise RasterError(f"{self.path}: its manifest does not list one {part} for each polarisation")
        if not files:
            raise RasterError(f"{self.path}: incomplete product: its manifest lists no measurement")
        return files

    def _fault(self, polarisation: str) -> str | None:
        files = self._files[polarisation]
        for part in PARTS:
            if part not in files:
                return f"its manifest lists no {polarisation} {part}"
            if not self._size(files[part]):
                return f"{files[part]} is missing or empty"
        name = files["measurement"]
        try:
            with open_with(self._gdal(name), ["GTiff"]) as dataset:  # the SAFE driver would take any format
                self._shapes[polarisation], end = dataset.shape, _end_of_pixels(dataset)
        except RasterioError:
            return f"{name} is truncated or not a TIFF"
        size = self._size(name) or 0
        if size > MAX_PIXEL_BYTES * math.prod(self._shapes[polarisation]) + MAX_TAG_BYTES:
            raise RasterError(f"{self.path}: {name} holds {size >> 20:,} MB, far more than its pixels take")
        return f"{name} is truncated" if end > size else None

    def _gdal(self, name: str) -> str:
        inner = posixpath.join(self._root, name)
        return f"/vsizip/{self._zip.absolute()}/{inner}" if self._zip else inner

    def _size(self, name: str) -> int | None:
        with self._reporting(name), suppress(KeyError, FileNotFoundError):
            if not self._zip:
                return Path(self._root, name).stat().st_size
            with zipfile.ZipFile(self._zip) as archive:
                return archive.getinfo(posixpath.join(self._root, name)).file_size
        return None

    def _xml(self, name: str) -> ET.Element:
        with self._reporting(name), self._open(name) as stream:
            return parse_xml(stream)

    def _open(self, name: str) -> IO[bytes]:
        if not self._zip:
            return Path(self._root, name).open("rb")
        with zipfile.ZipFile(self._zip) as archive:  # which stays open as long as the member does
            return archive.open(posixpath.join(self._root, name))

    @contextmanager
    def _reporting(self, name: str) -> Iterator[None]:
        try:
            yield
        except LimitError as error:
            raise RasterError(f"{self.path}: {name} {error}") from error
        except (ET.ParseError, *ZIP_ERRORS) as error:
            raise RasterError(f"{self.path}: {name} is truncated or damaged: {error}") from error
        except OSError as error:
            raise RasterError(f"{self.path}: {name} cannot be read: {error.strerror}") from error
