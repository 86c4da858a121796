"""A folder with one GeoJSON for each scene. The results are its only state."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sar_yolo.batch.inputs import Input, home
from sar_yolo.catalog import DEFAULT_MODEL, MODELS
from sar_yolo.detector import sha256
from sar_yolo.output.detections import MEMBER, Detections, Provenance, read_result
from sar_yolo.raster.mosaic import Mosaic

INCIDENTAL = ("device", "aoi", "land_mask")  # a file of polygons counts by its digest, which is another setting


class Archive:
    """`a.geojson` for `a.tif`. Scenes that share a stem keep their suffix, and the folders that tell them apart.

    A scene keeps the file that an earlier run gave it, and never takes another's.
    """

    def __init__(self, folder: Path, scenes: Sequence[Input], provenance: Provenance) -> None:
        self._folder, self._recipe = folder, _recipe(provenance)
        paths = [_path(scene) for scene in scenes]
        stems = Counter(path.stem.casefold() for path in paths)
        self._twins = {path for path in paths if stems[path.stem.casefold()] > 1}
        self._common = os.path.commonpath([path.parent for path in self._twins]) if self._twins else ""
        self._weights = {provenance.sha256}
        if Path(provenance.weights).stem == DEFAULT_MODEL:  # the device picks between the forms of a bundled model
            forms = {sha256(MODELS / f"{DEFAULT_MODEL}{suffix}") for suffix in (".onnx", ".pt")}
            if provenance.sha256 in forms:
                self._weights.update(forms)

    def finished(self, scene: Input) -> Detections | None:
        """The scene's result, if it was made from the same input in the same way."""
        path = self._own(scene)
        found = read_result(path) if path else None
        if found is None or found.provenance is None or found.searches[0].fingerprint != scene.fingerprint:
            return None
        return found if found.provenance.sha256 in self._weights and _recipe(found.provenance) == self._recipe else None

    def store(self, scene: Input, found: Detections) -> None:
        path = _path(scene)
        usual = self._folder / f"{path.relative_to(self._common) if path in self._twins else path.stem}.geojson"
        found.save(self._own(scene) or (usual if _owner(usual) is None else self._folder / f"{_unique(scene)}.geojson"))

    def _own(self, scene: Input) -> Path | None:
        """The file that holds a result of this scene, under any name that a run can have given it."""
        path = _path(scene)
        tails = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
        files = (self._folder / f"{name}.geojson" for name in (path.stem, _unique(scene), *tails))
        return next((file for file in files if _owner(file) == _place(scene.fingerprint)), None)


def _path(scene: Input) -> Path:
    """The path that a scene's result is named after."""
    if isinstance(scene.raster, Mosaic):
        first = min(map(home, scene.raster.paths))
        return first.with_name(f"mosaic-{first.name}")
    path = home(Path(scene.name))
    return path.with_name(f"{path.stem.removesuffix('.SAFE')}.zip") if path.suffix == ".zip" else path


def _place(fingerprint: object) -> str:
    return str(fingerprint).partition("-")[0]


def _unique(scene: Input) -> str:
    return f"{_path(scene).stem}-{_place(scene.fingerprint)}"


def _owner(file: Path) -> str | None:
    """The place of the scene whose result is in `file`. Empty for other content; None if missing or cut short."""
    try:
        content = json.loads(file.read_bytes().decode("utf-8-sig", "replace"), strict=False)
        (search,) = content[MEMBER]["searches"]
        return _place(search["fingerprint"])
    except json.JSONDecodeError as error:
        is_whole = error.doc.rstrip().endswith("}") and '"Feature' in error.doc  # edited by hand, or a feature a line
        return "" if is_whole else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return "" if os.path.lexists(file) else None


def _recipe(provenance: Provenance) -> dict[str, Any]:
    """What, beside the weights, decides a result."""
    settings = {key: value for key, value in provenance.settings.items() if key not in INCIDENTAL}
    return settings | {"version": provenance.version, "land": provenance.settings.get("land_mask") != "none"}
