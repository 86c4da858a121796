"""One way of searching, applied to one scene at a time: open, search, measure, locate."""

import hashlib
import logging
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from sar_yolo.card import Card
from sar_yolo.catalog import find_weights
from sar_yolo.errors import RasterError, UsageError
from sar_yolo.inference.boxes import centres
from sar_yolo.inference.hull import chip_window, measure_hull
from sar_yolo.inference.pipeline import search
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.inference.shore import judge_shore
from sar_yolo.output.detections import Detections
from sar_yolo.output.geometry import footprint, polygons
from sar_yolo.output.record import Origin, Provenance, Search
from sar_yolo.output.ships import describe
from sar_yolo.raster.bands import prefer
from sar_yolo.raster.land import load_land
from sar_yolo.raster.mosaic import Mosaic
from sar_yolo.raster.polygons import SIDECARS, area_in_pixels, read_polygons
from sar_yolo.raster.radiometry import parse_unit
from sar_yolo.raster.scene import Scene, open_scene

log = logging.getLogger(__name__)

Raster = Path | Mosaic | np.ndarray


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `detect`, which describes them."""

    weights: str | Path | None = None
    conf: float | None = None
    device: str | int | None = None
    band: int | str | None = None
    unit: str | None = None
    pixel_size: float | None = None
    land_mask: str | Path = "auto"
    aoi: str | Path | None = None
    dense: bool = False

    def __post_init__(self) -> None:
        check_conf(self.conf)
        if self.unit:
            parse_unit(self.unit)
        if self.pixel_size is not None and not 0 < self.pixel_size < np.inf:
            raise UsageError(f"the pixel size must be metres above 0, not {self.pixel_size}")

    @property
    def polygon_files(self) -> dict[str, Path]:
        """The options that name a file of polygons."""
        named = {"aoi": self.aoi, "land_mask": None if self.land_mask in ("auto", "none") else self.land_mask}
        return {key: Path(name).expanduser() for key, name in named.items() if name is not None}

    def origin(self, raster: Raster, card: Card) -> Origin:
        band = prefer(card.band) if self.band is None else self.band
        return Origin(raster, card.scaling, band, parse_unit(self.unit) if self.unit else None)


def check_conf(conf: float | None) -> None:
    if conf is not None and not 0 <= conf <= 1:
        raise UsageError(f"conf must be from 0 to 1, not {conf}")


def sha256(*files: Path) -> str:
    """The digest of the files' contents, one after the other."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _with_sidecars(polygons: Path) -> list[Path]:
    names = {(polygons.stem + end).lower() for end in SIDECARS.get(polygons.suffix.lower(), ())}
    return [polygons, *sorted(file for file in polygons.parent.iterdir() if file.name.lower() in names)]


class Detector:
    """Loads the model and the polygons that `options` name, once for any number of scenes and threads."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._runtime = load_runtime(options.weights, options.device)
        self.card = self._runtime.card
        self._conf = self.card.threshold if options.conf is None else options.conf
        self._land = load_land(options.land_mask)
        self._aoi = None if options.aoi is None else read_polygons(options.aoi)
        self._polygons = threading.Lock()  # GEOS builds a geometry's indexes on first use, unguarded

    @cached_property
    def provenance(self) -> Provenance:
        weights = find_weights(self.options.weights, self.options.device)
        settings = asdict(self.options) | {"conf": self._conf}
        del settings["weights"]
        settings |= {f"{key}_sha256": sha256(*_with_sidecars(file)) for key, file in self.options.polygon_files.items()}
        if isinstance(weights, str):
            return Provenance(weights=weights, settings=settings)
        return Provenance(weights=weights.name, sha256=sha256(weights), settings=settings)

    def __call__(self, raster: Raster, progress: Callable[[float], None] = lambda share: None) -> Detections:
        options, card = self.options, self.card
        origin = options.origin(raster, card)
        with open_scene(raster, origin.scaling, origin.band, origin.unit) as scene:
            log.info("%s: reading %s as %s", scene.plane.source, scene.plane.band, scene.unit)
            if options.pixel_size and scene.georeference:
                log.info("%s: its own georeferencing gives the pixel size", scene.plane.source)
            within = self._area(scene)
            rows, area = search(
                scene, self._runtime, self._conf, dense=options.dense, within=within, examine=self._examine,
                advance=progress,
            )  # fmt: skip
            if within is not None and within.is_empty:
                log.info("%s: lies outside the area of interest", scene.plane.source)
            elif area.is_empty:
                log.warning("%s: %s holds nothing but fill", scene.plane.source, scene.plane.band)
            rows = rows[rows[:, -1] > 0]
            name = None if isinstance(raster, np.ndarray) else str(raster)
            ships = describe(
                rows[:, :6], card.names, name, scene.georeference, time=scene.time, hulls=rows[:, 6:9],
                near_shore=[None if np.isnan(near) else near for near in rows[:, 9]],
                source_at=raster.source_at if isinstance(raster, Mosaic) else None,
            )  # fmt: skip
            area = area.simplify(0)
            record = Search(
                source=name, time=scene.time, shape=scene.shape, band=scene.plane.band, unit=str(scene.unit),
                footprint=footprint(area, scene.georeference), pixel_footprint=polygons(area), ships=ships,
                boxes=rows[:, :4], origin=origin,
            )  # fmt: skip
        return Detections(ships, [record], self.provenance)

    def _area(self, scene: Scene) -> shapely.Geometry | None:
        """The area of interest in the scene's pixels."""
        if scene.georeference is not None:
            with self._polygons:
                return None if self._aoi is None else area_in_pixels(self._aoi, scene.georeference, scene.shape)
        for file in self.options.polygon_files.values():
            raise RasterError(f"{scene.plane.source}: has no georeferencing, so {file} cannot be laid over it")
        return None

    def _examine(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """For each box its length, width, axis and nearness to the shore, NaN for unknown, and whether to keep it."""
        columns = np.tile([np.nan] * 4 + [1], (len(boxes), 1))
        place, size = scene.georeference, self.options.pixel_size
        if not len(boxes) or not (place or size):
            return columns
        if place and self._land:
            with self._polygons:
                columns[:, 3:] = np.transpose(judge_shore(scene, boxes, self._land))
        steps = place.metres(centres(boxes)) if place else [np.diag([size, size])] * len(boxes)
        for row, box, metres in zip(columns, boxes[:, :4], steps, strict=True):
            window = chip_window(box, scene.shape)
            if row[4] and (hull := measure_hull(scene.amplitude(window), box - window[:2] * 2, metres)):
                row[:3] = hull if place else (*hull[:2], np.nan)  # only a map says where north is
        return columns
