"""Reads when a raster was acquired."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

# GDAL's SAR drivers, ICEYE and OPERA. TIFFTAG_DATETIME is when the file was written.
TAGS = ("ACQUISITION_START_TIME", "ACQUISITION_START_UTC", "ZERO_DOPPLER_START_TIME")
CAPELLA = re.compile(r'"start_timestamp"\s*:\s*"([^"]+)"')


def acquisition_time(tags: Mapping[str, str]) -> str | None:
    """The start of the acquisition to the second, in ISO 8601 UTC. None unless a tag gives its time of day."""
    upper = {key.upper(): value.strip() for key, value in tags.items()}
    for text in [upper.get(tag, "") for tag in TAGS] + CAPELLA.findall(upper.get("TIFFTAG_IMAGEDESCRIPTION", "")):
        if re.search(r"[T ]\d\d:?\d\d", text):
            with suppress(ValueError, OverflowError):
                time = datetime.fromisoformat(text)
                return f"{time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return None
