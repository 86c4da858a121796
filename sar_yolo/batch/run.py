"""One search of many scenes. `detect` and `sar-yolo predict` both run this."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sar_yolo.batch.archive import Archive
from sar_yolo.batch.inputs import Input
from sar_yolo.batch.paths import absolute, absolute_options, as_given
from sar_yolo.batch.spread import Workers, spread
from sar_yolo.batch.work import Job, Outcome, WorkerDiedError, attempt, choose_device, prepare, search_chunk
from sar_yolo.card import Card
from sar_yolo.detector import Detector, Options, Raster
from sar_yolo.errors import ModelError, RasterError, UsageError
from sar_yolo.inference.boxes import centres
from sar_yolo.output.detections import Detections, Provenance
from sar_yolo.output.record import plain
from sar_yolo.raster.mosaic import Mosaic, mosaics


class Run:
    """The scenes in `rasters`, and where to search them. `detect` describes the arguments."""

    provenance: Provenance
    """Known once `outcomes` has begun."""
    _card: Card

    def __init__(
        self,
        rasters: Iterable[Raster],
        options: Options,
        *,
        mosaic: bool = False,
        jobs: int = 1,
        scheduler: str | None = None,
    ) -> None:
        if not isinstance(jobs, int | np.integer) or jobs < 1:
            raise UsageError(f"jobs must be a whole number from 1, not {jobs}")
        if scheduler is not None and jobs > 1:
            raise UsageError("jobs has no effect with a scheduler, whose workers set how many scenes run at once")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler):
            raise UsageError(f"the scheduler must be an address, such as tcp://HOST:8786, not {scheduler!r}")
        rasters = list(rasters)
        if mosaic:
            files = [raster for raster in rasters if isinstance(raster, Path)]
            rasters = [*mosaics(files), *(raster for raster in rasters if not isinstance(raster, Path))]
        self.scenes = [Input.of(raster) for raster in rasters]
        self._options, self._jobs, self._scheduler = options, jobs, scheduler

    def outcomes(
        self, folder: Path | None = None, progress: Callable[[float], None] = lambda share: None
    ) -> Generator[Outcome, None, None]:
        """Each scene's outcome, in order. Closing the generator stops the workers.

        Args:
            folder: An archive. Each result is written to it as it finishes, and those already there are skipped.
            progress: Hears of each share of a scene that is done. The shares of a scene add up to 1.
        """
        size = sum(scene.size for scene in self.scenes)
        # An archive's scenes are searched apart even in one job, so that a crash costs only one of them.
        if self._scheduler is None and (len(self.scenes) < 2 or (self._jobs == 1 and folder is None)):
            detector = Detector(choose_device(self._options, size))
            self.provenance, self._card = detector.provenance, detector.card
            yield from self._in_order(partial(_search_here, detector, progress), folder, progress)
            return
        with closing(self._workers()) as workers:
            job = Job(absolute_options(self._options) if self._scheduler else self._options)
            try:
                job, made, self._card = workers.submit(partial(prepare, job, size)).result()
            except WorkerDiedError as error:
                raise ModelError(f"the process that loaded the model died ({error})") from error
            given = {key: getattr(self._options, key) for key in self._options.polygon_files}
            self.provenance = replace(made, settings=made.settings | plain(given))
            yield from self._in_order(partial(self._search_apart, workers, job, made, progress), folder, progress)

    def _workers(self) -> Workers:
        if self._scheduler:
            from sar_yolo.batch.cluster import Cluster

            return Cluster(self._scheduler)
        from sar_yolo.batch.processes import Processes

        return Processes(min(self._jobs, len(self.scenes)))

    def _search_apart(
        self, workers: Workers, job: Job, made: Provenance, progress: Callable[[float], None], scenes: dict[int, Input]
    ) -> Iterator[tuple[int, Outcome]]:
        def task(chunk: list[Input]) -> Callable[[], list[Outcome]]:
            rasters = [(absolute(scene.raster) if self._scheduler else scene.raster, scene.name) for scene in chunk]
            return partial(search_chunk, job, rasters)

        for key, outcome in spread(workers, scenes, task):
            if isinstance(outcome.result, Detections) and outcome.result.provenance != made:
                raise ModelError(f"{outcome.source}: its worker has another version, weights or polygons than the rest")
            progress(1.0)
            yield key, as_given(outcome, scenes[key], self._options) if self._scheduler else outcome

    def _in_order(
        self,
        search: Callable[[dict[int, Input]], Iterator[tuple[int, Outcome]]],
        folder: Path | None,
        progress: Callable[[float], None],
    ) -> Iterator[Outcome]:
        archive = Archive(folder, self.scenes, self.provenance) if folder else None
        left = {key: s for key, s in enumerate(self.scenes) if archive is None or archive.finished(s) is None}
        finishing, early = search(left), dict[int, Outcome]()
        for key, scene in enumerate(self.scenes):
            if archive and key not in left:  # read again, since a whole archive need not fit in memory
                progress(1.0)
                yield self._skipped(scene, archive.finished(scene))
                continue
            while key not in early:
                done, outcome = next(finishing)
                if isinstance(outcome.result, Detections):
                    outcome = replace(outcome, result=(found := self._completed(left[done], outcome.result)))
                    if archive:
                        archive.store(left[done], found)
                early[done] = outcome
            for name, level, template, args in early[key].notes:
                logging.getLogger(name).log(level, template, *args)
            yield early.pop(key)

    def _skipped(self, scene: Input, found: Detections | None) -> Outcome:
        if found is None:
            return Outcome(scene.name, RasterError(f"{scene.name}: its earlier result changed during the run"))
        if isinstance(scene.raster, Mosaic) and len(found):  # the file has boxes only in their tiles' pixels
            in_scene = scene.raster.georeference.pixels(np.array([(ship.lon, ship.lat) for ship in found]))
            corners = (in_scene - centres(found.boxes)).round()
            found.searches = (replace(found.searches[0], boxes=found.boxes + np.tile(corners, 2)),)
        return Outcome(scene.name, self._completed(scene, found), skipped=True)

    def _completed(self, scene: Input, found: Detections) -> Detections:
        origin = self._options.origin(scene.raster, self._card)
        search = replace(found.searches[0], fingerprint=scene.fingerprint, origin=origin)
        return Detections(found, [search], self.provenance)


def _search_here(
    detector: Detector, progress: Callable[[float], None], scenes: dict[int, Input]
) -> Iterator[tuple[int, Outcome]]:
    shares: list[float] = []

    def advance(share: float) -> None:
        shares.append(share)
        progress(share)

    for key, scene in scenes.items():
        result = attempt(detector, scene.raster, scene.name, advance)
        if (rest := 1 - sum(shares)) > 1e-9:
            progress(rest)
        shares.clear()
        yield key, Outcome(scene.name, result)
