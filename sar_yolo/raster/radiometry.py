"""Tells fill from data and one unit from another, and turns every unit into linear amplitude."""

import re
from collections.abc import Iterable
from enum import StrEnum

import cv2
import numpy as np

from sar_yolo.errors import UsageError, suggest

BLOCK = 16  # speckle is measured in blocks this wide, so that coasts and wind do not count as texture
ENOUGH_BLOCKS = 2000
FEW_BLOCKS = 64  # with fewer, a ship can reach into most of them, so they are halved
MULTI_LOOK_SPREAD = 0.9  # with 4.4 looks, deciles lie 0.62 medians apart in amplitude, and 1.25 in power
DOUBT = 11.2  # in skew, over the root of the number of pixels
LOWEST_DB = -99  # this and anything lower, such as -9999, is fill
SATURATED = 65535
HIGHEST_DB = 130  # above 20·log10(65535), with room for a gain


class Unit(StrEnum):
    """What pixel values stand for."""

    AMPLITUDE = "amplitude"
    POWER = "power"
    DB = "db"
    DISPLAY = "display"
    """Already stretched to 0 to 255 for viewing, like the images of most data sets. Used as it is."""


def parse_unit(name: str) -> Unit:
    key = name.lower()
    try:
        return Unit({"dn": "amplitude", "intensity": "power"}.get(key, key))
    except ValueError:
        raise UsageError(f"unknown unit {name!r}{suggest(name, Unit)}") from None


def tagged_unit(text: str) -> Unit | None:
    """The unit that a band's name or unit tag states, as in SNAP's `Sigma0_VV_db` or `Intensity_VH`."""
    words = set(re.findall("[a-z]+", text.lower()))
    if words & {"db", "decibel", "decibels"}:
        return Unit.DB
    if "amplitude" in words:
        return Unit.AMPLITUDE
    return Unit.POWER if words & {"power", "intensity"} else None


def untagged_fill(values: np.ndarray) -> np.ndarray:
    """Where `values` holds one of the numbers that stand for no data even without a tag."""
    fill = values == 0
    if values.dtype.kind != "u":
        fill |= ~np.isfinite(values)
    if values.dtype.kind == "f":
        fill |= values <= LOWEST_DB
    if values.dtype.kind == "i":
        fill |= np.isin(values, (LOWEST_DB, -999, -9999, np.iinfo(values.dtype).min))
    if values.dtype.kind != "c" and (full := values == SATURATED).any():
        # A ship can saturate too. Fill is large, or comes in from the edge.
        _, regions, stats, _ = cv2.connectedComponentsWithStats(full.view(np.uint8))
        is_fill = stats[:, cv2.CC_STAT_AREA] > 2000
        is_fill[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = True
        fill |= full & is_fill[regions]
    return fill


def guess_unit(patches: Iterable[np.ndarray]) -> Unit:
    """The unit of untagged real values, from 2-D patches that hold NaN for fill.

    Speckle's skew gives it away. Relative to its spread it is about 1/6 in power, half that in amplitude, and
    negative in dB, whatever the number of looks.
    """
    small: list[np.ndarray] = []
    blocks: list[np.ndarray] = []
    count = negative = 0
    peak = -np.inf
    for patch in patches:
        data = patch[~np.isnan(patch)]
        count, negative, peak = count + data.size, negative + int((data < 0).sum()), data.max(initial=peak)
        blocks.extend(_blocks(patch, BLOCK))
        if len(blocks) >= ENOUGH_BLOCKS:
            break
        if len(blocks) < FEW_BLOCKS:
            small.extend(_blocks(patch, BLOCK // 2))
    if is_small := 0 < len(blocks) < FEW_BLOCKS:
        blocks = small
    if negative > 0.4 * count:  # noise removal leaves some negative power, but far less than half
        return Unit.DB
    if not blocks:
        return Unit.AMPLITUDE
    ranked = np.sort(blocks)  # NaN sorts last. Noise removal scatters zeros, which pass for fill, all over a scene.
    # Hazen's quantiles, as rounded ranks would bias the skew. `nanquantile` would loop over the blocks in Python.
    ranks = np.outer((~np.isnan(ranked)).sum(axis=1), [0.1, 0.5, 0.9]) - 0.5
    below, above = (np.take_along_axis(ranked, whole.astype(int), axis=1) for whole in (ranks, np.ceil(ranks)))
    low, middle, high = (below + (above - below) * (ranks % 1)).T
    varied = (high > low) & (middle != 0)
    if not varied.any():
        return Unit.AMPLITUDE
    low, middle, high = low[varied], middle[varied], high[varied]
    spread = np.median((high - low) / np.abs(middle))
    skew = np.median((high + low - 2 * middle) / (high - low))
    span = np.median(high - low)
    # A small chip's skew says little. In dB its speckle spans a few units, and even a ship is not far above it.
    is_flat = spread < 0.15 or (is_small and spread < 0.26 and 4 < span < 12 and peak < np.median(middle) + 50)
    if peak <= HIGHEST_DB and span > 0.5 and (skew < -0.05 or is_flat):
        return Unit.DB
    # In a small chip the ship itself skews most blocks. If the calmest could be multi-look amplitude, ask for more.
    is_calm = np.quantile((high - low) / np.abs(middle), 0.1) < MULTI_LOOK_SPREAD
    doubt = DOUBT / (len(middle) * ranked.shape[1]) ** 0.5 if is_calm else 0
    return Unit.POWER if negative or skew > spread / 8 + doubt else Unit.AMPLITUDE


def _blocks(patch: np.ndarray, side: int) -> np.ndarray:
    """[N, side²] values of the squares that are mostly data."""
    rows, cols = (length // side for length in patch.shape)
    squares = patch[: rows * side, : cols * side].reshape(rows, side, cols, side).swapaxes(1, 2).reshape(-1, side**2)
    return squares[np.isnan(squares).mean(axis=1) < 0.5]


def to_amplitude(values: np.ndarray, unit: Unit) -> np.ndarray:
    """Linear amplitude from float32 values. NaN stays NaN."""
    if unit is Unit.DB:
        return np.exp(np.minimum(values, 600) * np.float32(np.log(10) / 20))
    return np.sqrt(np.maximum(values, 0)) if unit is Unit.POWER else values
