"""What a VRT would have GDAL open."""

import os
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

from sar_yolo.errors import RasterError
from sar_yolo.raster.markup import LimitError, parse_xml

# Plain and warped sources; terrain and geolocation arrays; processing steps; and what redirects any of those.
NAMES_A_FILE = re.compile(
    r"source(filename|dataset)|dempath|[xy]_dataset|\w+_dataset_filename\w*|overview_file|root_path"
)
# Other metadata of a plain VRT is only carried along. A transformer's is acted on.
METADATA_OPENED = ("overview_file",)
# An address inside WKT or JSON is only a citation, and GDAL reads OGC's own as the name of an EPSG code.
REMOTE_CRS = re.compile(r"(?!http://www\.opengis\.net/def/crs/EPSG/0/[0-9]+\Z)[^\[{]*://")


def is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def vrt_sources(path: Path) -> Iterator[Path]:
    """The files that a VRT names, each of which must be local."""
    try:
        with path.open("rb") as stream:
            root = parse_xml(stream)
    except LimitError as error:
        raise RasterError(f"{path}: {error}") from error
    except (ET.ParseError, OSError, ValueError, LookupError) as error:
        raise RasterError(f"{path}: cannot be opened as a VRT: {error}") from error
    folder = path.resolve().parent
    for key, value, is_relative in _settings(root):
        if key.endswith("srs") and REMOTE_CRS.match(value):
            raise RasterError(f"{path}: its CRS is a link, which is never fetched; name it instead, as in EPSG:4326")
        if NAMES_A_FILE.fullmatch(key):
            source = (folder if is_relative else Path()) / value
            if not os.path.isfile(source):  # noqa: PTH113  # which is False for a name that is too long
                raise RasterError(f"{path}: its source {value} is not a local file")
            yield source


def _settings(root: ET.Element) -> Iterator[tuple[str, str, bool]]:
    """Each key in lower case, its value, and whether a path there starts from the VRT's folder.

    GDAL takes an attribute for an element, and an item's key from its first attribute, whatever that is called.
    """
    has_transformer = any(_tag(node).endswith("transformer") for node in root.iter())
    for node in root.iter():
        attributes = [(key.lower(), value) for key, value in node.attrib.items()]
        yield from ((key, value, False) for key, value in attributes)
        tag, text = _tag(node), node.text or ""
        is_item = tag in ("mdi", "ooi", "argument")
        for key in [value.lower() for _, value in attributes] if is_item else [tag]:
            if tag != "mdi" or has_transformer or key in METADATA_OPENED:
                yield key, text, ("relativetovrt", "1") in attributes


def _tag(node: ET.Element) -> str:
    return node.tag.rpartition("}")[2].lower()
