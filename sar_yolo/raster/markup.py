"""Reads XML within limits. A small zip can hold gigabytes of it, and a tree takes many times the room of its text."""

import xml.etree.ElementTree as ET
from typing import IO

MAX_XML_BYTES = 128 << 20
MAX_XML_ITEMS = 4_000_000  # tags and attributes; a Sentinel-1 annotation has some 50,000
MAX_XML_DEPTH = 100


class LimitError(ValueError):
    """A file is past a limit. The message goes after the file's name."""


def read_xml(stream: IO[bytes]) -> bytes:
    """XML that is small enough to parse, here or in GDAL."""
    text = stream.read(MAX_XML_BYTES + 1)
    if len(text) > MAX_XML_BYTES:
        raise LimitError(f"is past the limit of {MAX_XML_BYTES >> 20} MB for XML")
    if text.count(b"<") + text.count(b"=") > MAX_XML_ITEMS:
        raise LimitError(f"is past the limit of {MAX_XML_ITEMS:,} XML tags and attributes")
    if b"<!ENTITY" in text.replace(b"\0", b""):  # in UTF-16 too
        raise LimitError("is refused, as it declares XML entities, which can expand to gigabytes")
    return text


def parse_xml(stream: IO[bytes]) -> ET.Element:
    level = [root := ET.fromstring(read_xml(stream))]
    for _ in range(MAX_XML_DEPTH):
        level = [child for node in level for child in node]
    if level:
        raise LimitError(f"is nested past the limit of {MAX_XML_DEPTH} levels")
    return root
