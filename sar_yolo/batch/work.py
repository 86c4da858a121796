"""What a worker does, whether it is this process, another one, or on a cluster."""

import logging
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from sar_yolo.card import Card
from sar_yolo.detector import Detector, Options, Raster
from sar_yolo.errors import RasterError, SarYoloError
from sar_yolo.inference.runtime import default_device
from sar_yolo.output.detections import Detections, Provenance

Note = tuple[str, int, str, tuple[object, ...]]  # a logger's name, and a record's level, template and arguments

_loading = threading.Lock()


class WorkerDiedError(SarYoloError):
    """The process that held a task ended without an answer."""


@dataclass(frozen=True)
class Job:
    """What all workers of a run share."""

    options: Options
    key: uuid.UUID = field(default_factory=uuid.uuid4)
    """Keeps a worker that outlives the run from using its polygons in the next."""

    @property
    def detector(self) -> Detector:
        with _loading:
            return _load(self)


@lru_cache(maxsize=2)
def _load(job: Job) -> Detector:
    return Detector(job.options)


@dataclass(frozen=True)
class Outcome:
    """What became of one source."""

    source: str
    result: Detections | RasterError
    notes: Sequence[Note] = ()
    """What another process logged about it."""
    skipped: bool = False


def choose_device(options: Options, size: int) -> Options:
    """`options` with a device, if the default for `size` bytes of input is not the model's own."""
    return options if options.device is not None else replace(options, device=default_device(options.weights, size))


def prepare(job: Job, size: int) -> tuple[Job, Provenance, Card]:
    """Settle the device and load the model. Raises what would fail every scene."""
    job = replace(job, options=choose_device(job.options, size))
    return job, job.detector.provenance, job.detector.card


def attempt(
    detector: Detector, raster: Raster, name: str, progress: Callable[[float], None] = lambda share: None
) -> Detections | RasterError:
    try:
        return detector(raster, progress)
    except RasterError as error:
        return error
    except SarYoloError:
        raise
    except Exception as error:  # such as running out of memory, which the next scene may not
        failure = RasterError(f"{name}: the search failed: {error!r}")
        failure.__cause__ = error
        return failure


def search_chunk(job: Job, rasters: Sequence[tuple[Raster, str]]) -> list[Outcome]:
    """Search named rasters for another process. Several threads may call this at once."""
    logger, outcomes = logging.getLogger("sar_yolo"), []
    logger.setLevel(logging.INFO)
    for raster, name in rasters:
        logger.addHandler(notebook := _Notebook())
        try:
            result = attempt(job.detector, raster, name)
        finally:
            logger.removeHandler(notebook)
        if isinstance(result, Detections):
            result.searches = (replace(result.searches[0], origin=None),)  # or an array would be sent back
        outcomes.append(Outcome(name, result, notebook.notes))
    return outcomes


class _Notebook(logging.Handler):
    """Keeps what the thread that made it logs."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[Note] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            args = tuple(arg if isinstance(arg, int | float) else str(arg) for arg in record.args or ())
            self.notes.append((record.name, record.levelno, record.msg, args))
