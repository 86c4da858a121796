"""Chooses which band of a raster to search."""

import re
from collections.abc import Sequence

from sar_yolo.errors import RasterError

# Cross-polarised first: the sea is darker there, and ships nearly as bright.
POLARISATIONS = ("vh", "hv", "vv", "hh")
NOT_BACKSCATTER = frozenset({"angle", "incidence", "alpha", "mask", "elevation"})


def rank_bands(names: Sequence[str | None], wanted: int | str | None, source: str) -> list[int]:
    """The number, from 1, of the band `wanted`, or else those of all bands of backscatter, the best first.

    `wanted` is a number, a name, or a word of a name such as VV in `Sigma0_VV`.
    """
    spaced = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name or "").lower() for name in names]
    words = {number: set(re.findall("[a-z]+", name)) for number, name in enumerate(spaced, 1)}
    if wanted is None:
        usable = [number for number in words if not words[number] & NOT_BACKSCATTER]
        matches = [number for word in POLARISATIONS for number in usable if word in words[number]] + usable
    elif str(wanted).isdecimal():
        matches = [number for number in words if number == int(wanted)]
    else:
        key = str(wanted).lower()
        matches = [number for number, name in enumerate(names, 1) if (name or "").lower() == key]
        matches += [number for number in words if key in words[number]]
    if not matches:
        listed = ", ".join(f"{number} ({name})" if name else str(number) for number, name in enumerate(names, 1))
        raise RasterError(f"{source}: no band {'of backscatter' if wanted is None else wanted}; it has {listed}")
    return list(dict.fromkeys(matches)) if wanted is None else matches[:1]
