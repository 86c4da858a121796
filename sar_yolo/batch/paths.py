"""A cluster's workers have their own working directory, so paths go out absolute and come back as they were given."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sar_yolo.batch.inputs import Input
from sar_yolo.batch.work import Outcome
from sar_yolo.catalog import CFAR
from sar_yolo.detector import Options, Raster
from sar_yolo.errors import RasterError
from sar_yolo.output.detections import Detections
from sar_yolo.raster.mosaic import Mosaic


def absolute_options(options: Options) -> Options:
    files = options.polygon_files
    if options.weights not in (None, CFAR) and (weights := Path(str(options.weights)).expanduser()).is_file():
        files["weights"] = weights
    changes: dict[str, Any] = {key: path.absolute() for key, path in files.items()}
    return replace(options, **changes)


def absolute(raster: Raster) -> Raster:
    if isinstance(raster, Mosaic):
        return replace(raster, paths=tuple(path.absolute() for path in raster.paths))
    return raster.absolute() if isinstance(raster, Path) else raster


def as_given(outcome: Outcome, scene: Input, options: Options) -> Outcome:
    """The outcome of `absolute(scene.raster)`, in the user's own names."""
    paths = scene.raster.paths if isinstance(scene.raster, Mosaic) else [scene.raster]
    files = [path for path in (*paths, *options.polygon_files.values()) if isinstance(path, Path)]
    names: dict[Any, str] = {str(path.absolute()): str(path) for path in files}

    def reworded(text: Any) -> Any:
        for sent, given in names.items() if isinstance(text, str) else ():
            text = text.replace(sent, given)
        return text

    notes = [(*note[:3], tuple(map(reworded, note[3]))) for note in outcome.notes]
    if isinstance(found := outcome.result, RasterError):
        return Outcome(scene.name, RasterError(reworded(str(found))), notes)
    ships = [replace(ship, source=names.get(ship.source)) for ship in found]
    search = replace(found.searches[0], source=reworded(found.searches[0].source), ships=ships)
    return Outcome(scene.name, Detections(ships, [search], found.provenance), notes)
