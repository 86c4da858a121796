"""Chooses which band of a raster to search."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sar_yolo.errors import RasterError

# Cross-polarised first: the sea is darker there, and ships nearly as bright.
POLARISATIONS = ("vh", "hv", "vv", "hh")
NOT_BACKSCATTER = frozenset({"angle", "incidence", "alpha", "mask", "elevation"})


@dataclass(frozen=True)
class Preferred:
    """A model's own band, by name or else by number. A raster that lacks it is read as `otherwise` says."""

    band: str
    otherwise: int | str | None = None

    def among(self, names: Sequence[str | None]) -> list[int]:
        """A number says nothing of what is in a band, so it stands only for one with no name."""
        return [number for number in _matching(names, self.band) if not (self.band.isdecimal() and names[number - 1])]


Band = int | str | Preferred | None


def prefer(own: str | None, otherwise: int | str | None = None) -> Band:
    return Preferred(own, otherwise) if own else otherwise


def rank_bands(names: Sequence[str | None], wanted: Band, source: str) -> list[int]:
    """The number, from 1, of the band `wanted`, or else those of all bands of backscatter, the best first.

    `wanted` is a number, a name, or a word of a name such as VV in `Sigma0_VV`.
    """
    if isinstance(wanted, Preferred):
        own = wanted.among(names)[:1]
        matches = own + rank_bands(names, None if own else wanted.otherwise, source)
    elif wanted is None:
        usable = [number for number, name in enumerate(names, 1) if not _words(name) & NOT_BACKSCATTER]
        matches = [number for word in POLARISATIONS for number in usable if word in _words(names[number - 1])] + usable
    else:
        matches = _matching(names, str(wanted))[:1]
    if not matches:
        listed = ", ".join(f"{number} ({name})" if name else str(number) for number, name in enumerate(names, 1))
        raise RasterError(f"{source}: no band {'of backscatter' if wanted is None else wanted}; it has {listed}")
    return list(dict.fromkeys(matches))


def portable_name(names: Sequence[str | None], number: int) -> str:
    """What best stands for a band in other rasters: its polarisation, its name, or its number."""
    name = names[number - 1]
    return next((word.upper() for word in POLARISATIONS if word in _words(name)), name or str(number))


def _matching(names: Sequence[str | None], wanted: str) -> list[int]:
    numbered, key = list(enumerate(names, 1)), wanted.lower()
    if key.isdecimal():
        return [number for number, _ in numbered if number == int(key)]
    whole = [number for number, name in numbered if (name or "").lower() == key]
    return whole + [number for number, name in numbered if key in _words(name)]


def _words(name: str | None) -> set[str]:
    return set(re.findall("[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name or "").lower()))
