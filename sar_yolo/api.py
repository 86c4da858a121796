"""`detect`, the analyst's way in. With the bundled weights on a CPU it never imports torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from sar_yolo.batch.run import Run
from sar_yolo.detector import Options
from sar_yolo.errors import RasterError, UsageError
from sar_yolo.output.detections import Detections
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
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Detections:
    """Find the ships in rasters.

    Args:
        source: A file, SAFE product, folder, glob or array, or a list of them. An array is [H, W], [bands, H, W] or
            [H, W, bands].
        weights: A `.pt`, `.onnx` or `.engine` file, or `cfar`; by default the bundled model.
        conf: The lowest score to report; by default the model's own threshold.
        device: `cpu`, or a GPU's number; by default a GPU if there is one and the job is large enough to gain.
        band: A band's number from 1, or its name; by default the model's own, a cross-polarised one, or the first.
        unit: `amplitude`, `power`, `db` or `display`; by default read from the file, or guessed from its values.
        pixel_size: Metres in a pixel, to measure hulls in rasters that have no georeferencing.
        land_mask: `auto` for the bundled map, `none`, or a file of land polygons.
        aoi: A file of polygons. Only what they cover is searched.
        mosaic: Search tiles that touch on one grid as one scene.
        dense: Run the network on every pixel, and not only where the contrast screen sees a candidate.
        jobs: How many scenes to search side by side, each in a process with its share of the cores.
        scheduler: The address of a Dask scheduler whose workers are to search. They must see the same files.
        progress: Called with each share of a scene that has been searched; by other processes, with whole scenes.

    Raises:
        SarYoloError: With one line that names the file and the cause.
    """
    options = Options(
        weights=weights, conf=conf, device=device, band=band, unit=unit, pixel_size=pixel_size, land_mask=land_mask,
        aoi=aoi, dense=dense,
    )  # fmt: skip
    run, parts = Run(gather(source), options, mosaic=mosaic, jobs=jobs, scheduler=scheduler), []
    with closing(run.outcomes(progress=progress)) as outcomes:
        for outcome in outcomes:
            if isinstance(outcome.result, RasterError):
                raise outcome.result
            parts.append(outcome.result)
    return Detections.join(parts)


def gather(source: Source | Sequence[Source]) -> list[Path | np.ndarray]:
    """Each raster that `source` names, once and in order."""
    sources: list[Any] = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    for entry in sources:
        if not isinstance(entry, Source):
            raise UsageError(f"a source must be a path or a NumPy array, not {type(entry).__name__}")
    return distinct(r for entry in sources for r in ([entry] if isinstance(entry, np.ndarray) else expand(entry)))
