"""One band of a raster, read window by window as the 8-bit pixels that a network sees."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import rasterio

from sar_yolo.card import Scaling
from sar_yolo.errors import RasterError
from sar_yolo.raster.bands import Band, Preferred, rank_bands
from sar_yolo.raster.geolocation import Georeference
from sar_yolo.raster.mosaic import Mosaic, MosaicPlane, Tiles
from sar_yolo.raster.opening import GDAL_OPTIONS, open_dataset, reading
from sar_yolo.raster.planes import ArrayPlane, FilePlane, HeldPlane, Plane, Window, band_names, cut, holds_data
from sar_yolo.raster.radiometry import HIGHEST_DB, SATURATED, Unit, guess_unit, to_amplitude, untagged_fill
from sar_yolo.raster.safe import Product, is_product
from sar_yolo.raster.scaling import sampling_step, scale_to_sea
from sar_yolo.raster.times import acquisition_time

PATCH = 256  # the side of the patches that the unit is guessed from

Choice = TypeVar("Choice")


class Scene:
    """Scaled pixels of one plane. A pixel has the same value whichever window it is read through."""

    def __init__(
        self,
        plane: Plane,
        scaling: Scaling,
        unit: Unit | None = None,
        georeference: Georeference | None = None,
        time: str | None = None,
    ) -> None:
        self.plane, self.scaling, self.georeference = plane, scaling, georeference
        self.shape, self.windows = plane.shape, plane.windows
        self.time = time
        """When it was acquired, in ISO 8601 UTC."""
        self.unit = unit or plane.unit or guess_unit(self._patches())

    def read(self, window: Window) -> np.ndarray:
        """[H, W] uint8 pixels, with fill at 0."""
        if self.unit is Unit.DISPLAY:
            values, fill = self.plane.read(*window)
            return _displayed(values) if fill is None else _displayed(values) * ~fill
        x0, y0, *_ = around = self._around(window)
        stored, step = self.plane.read(*around), sampling_step(self.scaling)
        sample = _values(*stored, np.s_[::step, ::step])
        if self.unit is Unit.DB and (np.abs(sample) > 2 * HIGHEST_DB).mean() > 0.1:
            raise RasterError(
                f"{self.plane.source}: its values are too large for dB; if they are scaled, tag the scale"
            )
        values = _values(*stored, np.s_[window.y0 - y0 : window.y1 - y0, window.x0 - x0 : window.x1 - x0])
        surroundings = to_amplitude(sample, self.unit), (window.x0 - x0, window.y0 - y0)
        return scale_to_sea(to_amplitude(values, self.unit), self.scaling, surroundings)

    def held(self, window: Window) -> "Scene":
        """The same scene, with all that it takes to read `window` in memory."""
        plane = HeldPlane(self.plane, window if self.unit is Unit.DISPLAY else self._around(window))
        return Scene(plane, self.scaling, self.unit, self.georeference, self.time)

    def brightness(self, window: Window) -> np.ndarray:
        """[H, W] amplitude at any gain, with 0 for fill and nothing else, in the type that is cheapest to get."""
        values, tagged = self.plane.read(*window)
        if self.unit is Unit.DISPLAY:
            pixels = np.maximum(_displayed(values), 1)
        elif self.unit is Unit.AMPLITUDE and values.dtype == np.uint16 and values.max() < SATURATED:
            pixels = values
        else:
            return np.fmax(to_amplitude(_values(values, tagged), self.unit), 0)
        return pixels if tagged is None else pixels * ~tagged

    def amplitude(self, window: Window) -> np.ndarray:
        """[H, W] float32 linear amplitude, with NaN for fill. A display image gives its 0 to 255."""
        if self.unit is not Unit.DISPLAY:
            return to_amplitude(_values(*self.plane.read(*window)), self.unit)
        values, fill = self.plane.read(*window)
        pixels = np.nan_to_num(values).clip(0, 255).astype(np.float32)
        return pixels if fill is None else np.where(fill, np.float32(np.nan), pixels)

    def _around(self, window: Window) -> Window:
        """The whole cells that the scaling of `window` depends on."""
        cell, (height, width) = self.scaling.cell, self.shape
        x0, y0 = (max(start // cell - 1, 0) * cell for start in window[:2])
        x1, y1 = ((-(-end // cell) + 1) * cell for end in window[2:])
        return Window(x0, y0, min(x1, width), min(y1, height))

    def _patches(self) -> Iterator[np.ndarray]:
        """Patches that hold data, from all over the scene. They go by rows, as a file in strips is read by those."""
        rng = np.random.default_rng(0)
        rows = [list(row) for window in self.windows for _, row in groupby(cut(window, PATCH), lambda patch: patch.y0)]
        for row in (rows[index] for index in rng.permutation(len(rows))):
            patches = (_values(*self.plane.read(*row[index])) for index in rng.permutation(len(row)))
            yield from islice((patch for patch in patches if not np.isnan(patch).all()), max(16 // len(rows), 2))


def _displayed(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == np.uint8 else np.nan_to_num(values).clip(0, 255).astype(np.uint8)


def _values(stored: np.ndarray, tagged: np.ndarray | None, part: tuple[slice, slice] = np.s_[:, :]) -> np.ndarray:
    """`part` of what a plane has read, as float32 with NaN for fill."""
    wanted = stored[part]
    # Whether a saturated pixel is fill depends on its neighbours.
    fill = untagged_fill(stored)[part] if (wanted == SATURATED).any() else untagged_fill(wanted)
    with np.errstate(over="ignore"):  # float64 fill can be beyond float32
        values = (np.abs(wanted) if wanted.dtype.kind == "c" else wanted).astype(np.float32)
    values[fill if tagged is None else fill | tagged[part]] = np.nan
    return values


@contextmanager
def open_scene(
    source: Path | Mosaic | np.ndarray, scaling: Scaling, band: Band = None, unit: Unit | None = None
) -> Iterator[Scene]:
    """Open a raster file, a SAFE product, a mosaic, or an array of shape [H, W], [bands, H, W] or [H, W, bands]."""
    if isinstance(source, np.ndarray):
        if source.ndim not in (2, 3) or source.size == 0 or source.dtype.kind not in "uifc":
            raise RasterError(f"array: expected numbers in 2 or 3 dimensions, not {source.dtype} {source.shape}")
        channels_last = source.ndim == 3 and source.shape[2] <= min(4, source.shape[0] - 1)
        stack = np.moveaxis(source, 2, 0) if channels_last else source.reshape(-1, *source.shape[-2:])
        choices = _choices([None] * len(stack), band, "array")
        yield Scene(_first_with_data(lambda choice: ArrayPlane(stack, choice), choices), scaling, unit)
    elif isinstance(source, Mosaic):
        with rasterio.Env(**GDAL_OPTIONS), closing(Tiles(source.paths)) as tiles:
            choices = _choices(band_names(tiles[0]), band, str(source))
            plane = _first_with_data(lambda choice: MosaicPlane(source, tiles, choice), choices)
            yield Scene(plane, scaling, unit, source.georeference, source.time)
    elif is_product(source):
        with rasterio.Env(**GDAL_OPTIONS), reading(source), ExitStack() as opened:
            product = Product(source, band)
            plane = _first_with_data(lambda name: opened.enter_context(product.open(name)), product.polarisations)
            yield Scene(plane, scaling, unit, product.georeference, product.time)
    else:
        with open_dataset(source) as dataset:
            choices = _choices(band_names(dataset), band, str(source))
            plane = _first_with_data(lambda choice: FilePlane(dataset, choice, str(source)), choices)
            yield Scene(plane, scaling, unit, Georeference.of(dataset), acquisition_time(dataset.tags()))


def _choices(names: Sequence[str | None], band: Band, source: str) -> list[int | str | None]:
    """What to ask a plane for, in turn. The first stays as the user left it, so that colours are read as grey."""
    best, *others = rank_bands(names, band, source)
    if isinstance(band, Preferred):
        band = best if band.among(names) else band.otherwise
    return [band, *others]


def _first_with_data(open_plane: Callable[[Choice], Plane], choices: Sequence[Choice]) -> Plane:
    """The first choice that holds more than fill, or the very first if none does."""
    best = open_plane(choices[0])
    if len(choices) == 1 or holds_data(best):
        return best
    return next(filter(holds_data, map(open_plane, choices[1:])), best)


def read_whole(image: Scene, zoom: float = 1.0) -> np.ndarray:
    """All of an image's pixels, resized by `zoom`."""
    height, width = image.shape
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    pixels = image.read(Window(0, 0, width, height))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
