"""The stored values of one band, from a file or an array, with what their metadata says about them."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from sar_yolo.raster.bands import rank_bands
from sar_yolo.raster.radiometry import Unit, tagged_unit, untagged_fill

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
PROBE_STEP = 32  # a band is empty if rows this far apart hold only fill


class Window(NamedTuple):
    """Whole pixels, from (x0, y0) up to but not including (x1, y1)."""

    x0: int
    y0: int
    x1: int
    y1: int


def cut(window: Window, side: int) -> Iterator[Window]:
    """`window` in squares, row by row."""
    for y in range(window.y0, window.y1, side):
        for x in range(window.x0, window.x1, side):
            yield Window(x, y, min(x + side, window.x1), min(y + side, window.y1))


class Plane(Protocol):
    """A 2-D grid of stored values."""

    source: str
    shape: tuple[int, int]
    windows: list[Window]
    """The parts that can hold data."""
    band: str
    """The band that was chosen, in words."""
    unit: Unit | None
    """None if only the values can tell."""

    def read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The values, and where they are tagged as fill."""
        ...


def fill_of(values: np.ndarray, tagged: np.ndarray | None) -> np.ndarray:
    """All the fill in what `Plane.read` returned. Black in an 8-bit image is not fill."""
    untagged = np.zeros(values.shape, bool) if values.dtype == np.uint8 else untagged_fill(values)
    return untagged if tagged is None else tagged | untagged


def holds_data(plane: Plane) -> bool:
    """Whether some rows hold more than fill. It reads from the top, which a zip is quick at, and stops at the first."""
    rows = ((x0, y, x1, y + 1) for x0, y0, x1, y1 in plane.windows for y in range(y0, y1, PROBE_STEP))
    return any(not fill_of(*plane.read(*row)).all() for row in rows)


def band_names(dataset: DatasetReader) -> list[str | None]:
    bands = zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True)
    return [
        "alpha" if colour is ColorInterp.alpha else name or dataset.tags(number).get("POLARIZATION")
        for number, name, colour in bands
    ]


def _unit_of_type(dtype: str) -> Unit | None:
    if dtype == "uint8":
        return Unit.DISPLAY
    return Unit.AMPLITUDE if dtype.startswith(("complex", "uint")) else None


def _grey(rgb: np.ndarray) -> np.ndarray:
    return (rgb.sum(axis=0, dtype=np.uint16) // 3).astype(np.uint8)


class FilePlane:
    """A band of an open file. A colour image is read as the mean of its colours."""

    def __init__(self, dataset: DatasetReader, band: int | str | None, source: str) -> None:
        self._dataset, self.source = dataset, source
        self.shape, self.windows = dataset.shape, [Window(0, 0, dataset.width, dataset.height)]
        colours = dataset.colorinterp
        names = band_names(dataset)
        self._number = rank_bands(names, band, source)[0]
        index = self._number - 1
        dtype, name = dataset.dtypes[index], names[index]
        self._is_rgb = band is None and name is None and dtype == "uint8" and colours[:3] == RGB
        self._gain, self._offset = dataset.scales[index], dataset.offsets[index]
        self._has_mask = dataset.mask_flag_enums[index] != [MaskFlags.all_valid]
        self._palette = None
        if colours[index] is ColorInterp.palette:
            self._palette = _grey(np.array(list(dataset.colormap(self._number).values()))[:, :3].T)

        self.band = "RGB as grey" if self._is_rgb else f"band {self._number}" + (f" ({name})" if name else "")
        # SNAP stores complex pixels as two bands, such as i_VV and q_VV.
        partner = {"i_": "q_", "q_": "i_"}.get((name or "")[:2], "?") + (name or "")[2:]
        self._partner = names.index(partner) + 1 if partner in names else None
        self._is_packed = (self._gain, self._offset) != (1, 0)
        tagged = tagged_unit(f"{name or ''} {dataset.units[index] or ''}")
        self.unit: Unit | None
        if self._partner:
            self.band, self.unit = f"{name} and {partner}", Unit.AMPLITUDE
        elif self._is_packed:
            self.unit = tagged
        elif dtype == "uint8" or dtype.startswith("complex"):
            self.unit = _unit_of_type(dtype)
        else:
            self.unit = tagged or _unit_of_type(dtype)

    def read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray | None]:
        window = ((y0, y1), (x0, x1))
        values = self._dataset.read([1, 2, 3] if self._is_rgb else self._number, window=window)
        fill = self._dataset.read_masks(self._number, window=window) == 0 if self._has_mask else None
        if self._partner:
            values, fill = values + 1j * self._dataset.read(self._partner, window=window), None  # 0 is a value of each
        elif self._is_rgb:
            values = _grey(values)
        elif self._palette is not None:
            values = self._palette.take(values, mode="clip")
        elif self._is_packed:
            values = values * self._gain + self._offset
        return values, fill


class ArrayPlane:
    """A band of a [bands, H, W] array. Masked entries are fill."""

    def __init__(self, stack: np.ndarray, band: int | str | None) -> None:
        self.source = "array"
        number = rank_bands([None] * len(stack), band, self.source)[0]
        is_rgb = band is None and stack.dtype == np.uint8 and len(stack) in (3, 4)
        self._values = _grey(stack[:3]) if is_rgb else stack[number - 1]
        if is_rgb and len(stack) == 4:
            self._values = np.ma.masked_where(stack[3] == 0, self._values)
        self.shape = (stack.shape[1], stack.shape[2])
        self.windows = [Window(0, 0, stack.shape[2], stack.shape[1])]
        self.band = "RGB as grey" if is_rgb else f"band {number}"
        self.unit = _unit_of_type(stack.dtype.name)

    def read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray | None]:
        values = self._values[y0:y1, x0:x1]
        return np.ma.getdata(values), np.ma.getmaskarray(values) if np.ma.is_masked(values) else None


class HeldPlane:
    """A plane with one window of it in memory. Any thread may read inside that window."""

    def __init__(self, plane: Plane, window: Window) -> None:
        self._plane, self._window = plane, window
        self.source, self.shape, self.windows = plane.source, plane.shape, plane.windows
        self.band, self.unit = plane.band, plane.unit
        self._values, self._fill = plane.read(*window)

    def read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[np.ndarray, np.ndarray | None]:
        left, top, right, bottom = self._window
        if x0 < left or y0 < top or x1 > right or y1 > bottom:
            return self._plane.read(x0, y0, x1, y1)
        part = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
        return self._values[part], None if self._fill is None else self._fill[part]
