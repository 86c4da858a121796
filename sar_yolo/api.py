"""`detect`, the analyst's way in. With the bundled weights on a CPU it never imports torch."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sar_yolo.detector import Detector, Options, Raster
from sar_yolo.errors import UsageError
from sar_yolo.output.detections import Detections
from sar_yolo.raster.mosaic import mosaics
from sar_yolo.raster.sources import distinct, expand

Source = str | Path | np.ndarray


def detect(
    source: Source | Sequence[Source],
    *,
    weights: str | Path | None = None,
    conf: float | None = None,
    device: str | int | None = None,
    band: int | str | None = None,
    unit: str | None = None,
    pixel_size: float | None = None,
    land_mask: str | Path = "auto",
    aoi: str | Path | None = None,
    mosaic: bool = False,
    dense: bool = False,
    progress: Callable[[float], None] = lambda share: None,
) -> Detections:
    """Find the ships in rasters.

    Args:
        source: A file, SAFE product, folder, glob or array, or a list of them. An array is [H, W], [bands, H, W] or
            [H, W, bands].
        weights: A `.pt` or `.onnx` file; by default the bundled model.
        conf: The lowest score to report; by default the model's own threshold.
        device: `cpu`, or a GPU's number.
        band: A band's number from 1, or its name; by default cross-polarised if one is so named, else the first.
        unit: `amplitude`, `power`, `db` or `display`; by default read from the file, or guessed from its values.
        pixel_size: Metres in a pixel, to measure hulls in rasters that have no georeferencing.
        land_mask: `auto` for the bundled map, `none`, or a file of land polygons.
        aoi: A file of polygons. Only what they cover is searched.
        mosaic: Search tiles that touch on one grid as one scene.
        dense: Run the network on every pixel, and not only where the contrast screen sees a candidate.
        progress: Called with each share of a raster that has been searched.

    Raises:
        SarYoloError: With one line that names the file and the cause.
    """
    options = Options(
        weights=weights, conf=conf, device=device, band=band, unit=unit, pixel_size=pixel_size, land_mask=land_mask,
        aoi=aoi, dense=dense,
    )  # fmt: skip
    rasters: list[Raster] = list(gather(source))
    if mosaic:
        files = [raster for raster in rasters if isinstance(raster, Path)]
        rasters = [*mosaics(files), *(raster for raster in rasters if not isinstance(raster, Path))]
    detector = Detector(options)
    return Detections.join(detector(raster, progress) for raster in rasters)


def gather(source: Source | Sequence[Source]) -> list[Path | np.ndarray]:
    """Each raster that `source` names, once and in order."""
    sources: list[Any] = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    for entry in sources:
        if not isinstance(entry, Source):
            raise UsageError(f"a source must be a path or a NumPy array, not {type(entry).__name__}")
    return distinct(r for entry in sources for r in ([entry] if isinstance(entry, np.ndarray) else expand(entry)))
