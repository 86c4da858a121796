"""Pascal VOC: one XML file for each image. Corners are taken as written, with no shift by one."""

import io
import re
import xml.etree.ElementTree as ET
from pathlib import Path

from sar_yolo.datasets.samples import Label, Record, read_label_file
from sar_yolo.errors import DataError
from sar_yolo.raster.markup import LimitError, parse_xml

DECLARED_ENCODING = re.compile(rb"<\?xml[^>]*encoding=.([\w-]+)")
NUMBER = re.compile(r"-?\d+\.?\d*")


def read_voc(path: Path, image: Path) -> Record:
    root = _parse(path)
    if root.tag != "annotation":
        raise DataError(f"{path}: not a VOC file, which starts with <annotation>")
    labels = []
    for number, node in enumerate(root.iter("object"), 1):
        if not (name := node.findtext("name", "").strip()):
            raise DataError(f"{path}: object {number} has no <name>")
        try:
            box = tuple(float(node.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "ymin", "xmax", "ymax"))
        except ValueError:
            raise DataError(f"{path}: object {number} needs numbers in <bndbox>: xmin, ymin, xmax, ymax") from None
        points = " ".join(point.text or "" for point in node.findall("segm/*"))  # SSDD's polygons
        labels.append(Label(name, box, polygon=tuple(map(float, NUMBER.findall(points)))))
    sides = [root.findtext(f"size/{tag}", "").strip() for tag in ("width", "height")]
    width, height = (int(side) if side.isdecimal() else 0 for side in sides)
    return Record(image, path, labels, size=(width, height))


def _parse(path: Path) -> ET.Element:
    content = read_label_file(path)
    try:
        if declared := DECLARED_ENCODING.match(content):  # expat cannot read GBK, which Chinese labelling tools write
            content = content.replace(declared[1], b"utf-8", 1).decode(declared[1].decode()).encode()
        return parse_xml(io.BytesIO(content))
    except LimitError as error:
        raise DataError(f"{path}: {error}") from error
    except (ET.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path}: not valid XML: {error}") from error
