"""`SARYOLO`, the researcher's way in."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.engine.model import Model
from ultralytics.engine.results import Results
from ultralytics.utils import LOGGER

from sar_yolo.api import Source, gather
from sar_yolo.catalog import CFAR, DEFAULT_MODEL, EXPORTS, MODELS, find_model, find_source
from sar_yolo.datasets.bands import on_band
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.detector import Options, check_conf
from sar_yolo.engine import runs
from sar_yolo.engine.metrics import Metrics
from sar_yolo.engine.results import OfflineResults
from sar_yolo.engine.settings import refuse_others, training_settings
from sar_yolo.engine.streams import ultralytics_on_stderr
from sar_yolo.engine.validator import SarValidator
from sar_yolo.engine.weights import open_network, read_blueprint, refuse_unfit
from sar_yolo.errors import ModelError, UsageError
from sar_yolo.files import check_writable
from sar_yolo.inference.pipeline import search
from sar_yolo.inference.runtime import Runtime, load_runtime
from sar_yolo.inference.torch_runtime import fastest_runtime
from sar_yolo.nn.checkpoint import Checkpoint, save_checkpoint
from sar_yolo.nn.network import Network
from sar_yolo.raster.scene import open_scene, read_whole

Data = str | Path


class SARYOLO(Model):
    """A model by name, or from a YAML, a `.pt` checkpoint (ours or a stock Ultralytics detector's) or an export.

    A name such as `sar-yolo-n` predicts, validates and exports with its bundled weights, and trains from scratch.
    `sar-yolo-n.pt` fine-tunes them.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL) -> None:
        source = find_source(model, ".yaml")
        super().__init__(source if isinstance(source, str) else source.absolute(), task="detect")

    def _load(self, weights: str, task: str | None = None, verbose: bool = False) -> None:
        self._source = Path(weights)
        is_name = self._source.parent == MODELS and self._source.suffix == ".yaml"
        bundled = is_name and self._source.with_suffix(".pt").exists()
        self._weights = self._source.with_suffix(".pt") if bundled else self._source
        self.model_name = self.overrides["model"] = weights
        is_module = weights != CFAR and self._weights.suffix.lower()[1:] not in EXPORTS
        self.model: Any = open_network(self._weights) if is_module else weights

    _new = _load

    @property
    def names(self) -> dict[int, str]:
        return dict(enumerate(self._runtime().card.names)) if isinstance(self.model, str) else self.model.names

    def train(
        self,
        data: Data | Sequence[Data] | None = None,
        *,
        out: str | Path | None = None,
        resume: bool = False,
        **settings: Any,
    ) -> Metrics:
        """Train one model on all of `data`, and become its best checkpoint. Returns that one's validation scores."""
        from sar_yolo.engine.trainer import SarTrainer

        self._require_torch("train")
        paths = [data] if isinstance(data, str | Path) else list(data or [])
        sources = [
            str(Path(path).expanduser().absolute() if Path(path).expanduser().exists() else path) for path in paths
        ]
        if isinstance(settings.get("pretrained"), str | Path):
            settings["pretrained"] = str(find_model(settings["pretrained"], ".pt").absolute())
        if resume:
            folder = runs.folder_to_resume(out, self._source, settings.get("project"), settings.get("name"))
            overrides = runs.resumed_settings(folder, settings)
            overrides["data"] = sources or overrides["data"]
            begun = Path(overrides["model"])
            if self._source not in (begun, MODELS / f"{DEFAULT_MODEL}.yaml") and folder not in self._source.parents:
                raise UsageError(f"{folder}: its run trains {begun.name}, not {self._source.name}")
        else:
            if not sources:
                raise UsageError("name the data to train on")
            given = self.model if self._weights == self._source else read_blueprint(self._source)
            overrides = training_settings(given.yaml, settings) | {"model": str(self._source), "data": sources}
            refuse_unfit(given, overrides, settings)
            folder = runs.new_folder(out, overrides["project"], overrides["name"])
        check_writable(folder, folder=True)  # before the images are read
        with ultralytics_on_stderr():
            self.trainer = SarTrainer(None, overrides | {"save_dir": str(folder), "resume": resume}, self.callbacks)
            self.trainer.train()
        self._load(str(self.trainer.best))
        self.metrics = self.trainer.validator.metrics
        return self.metrics

    def val(
        self,
        data: Data | None = None,
        *,
        split: str | Sequence[str] = (),
        conf: float | None = None,
        device: str | int | None = None,
        band: int | str | None = None,
        plot: str | Path | None = None,
        **others: Any,
    ) -> Metrics:
        """Score splits of `data`, by default every held-out one. `plot` names a precision-recall picture to write.

        `conf` replaces the model's own threshold for precision, recall and F1. It does not change AP.
        """
        from sar_yolo.engine import plots

        refuse_others(others, ("data", "split", "conf", "device", "band", "plot"), "val")
        check_conf(conf)
        if not isinstance(data, str | Path) and (data is not None or self.trainer is None):
            raise UsageError("name one data set to validate on")
        if plot:
            plots.check_name(Path(plot))
        runtime = self._runtime(device)
        dataset = load_dataset(data or self.trainer.args.data[0], band)
        dataset = on_band(dataset, runtime.card.band if band is None else None)
        with ultralytics_on_stderr():
            validator = SarValidator(_callbacks=self.callbacks)
            self.metrics = validator.score(runtime, dataset, [split] if isinstance(split, str) else split, conf)
        if plot:
            plots.precision_recall(self.metrics.evaluations, Path(plot))
        return self.metrics

    def predict(
        self,
        source: Source | Sequence[Source],
        stream: bool = False,
        *,
        conf: float | None = None,
        device: str | int | None = None,
        band: int | str | None = None,
        unit: str | None = None,
        verbose: bool = True,
        **others: Any,
    ) -> list[Results] | Iterator[Results]:
        """Ultralytics' `Results` for each raster. They hold the scaled image: for large scenes, use `detect`."""
        refuse_others(others, ("conf", "device", "band", "unit", "stream", "verbose"), "predict")
        options = Options(conf=conf, band=band, unit=unit)
        runtime, rasters = self._runtime(device), gather(source)
        card = runtime.card

        def run(raster: Path | np.ndarray) -> Results:
            origin = options.origin(raster, card)
            with open_scene(raster, origin.scaling, origin.band, origin.unit) as scene:
                boxes = search(scene, runtime, card.threshold if conf is None else conf).boxes
                picture = np.repeat(read_whole(scene)[..., None], 3, axis=2)
            name = str(raster) if isinstance(raster, Path) else "image.png"
            with ultralytics_on_stderr(quiet=not verbose):
                LOGGER.info(f"{name}: {len(boxes)} detections")
            return OfflineResults(picture, name, dict(enumerate(card.names)), boxes=torch.from_numpy(boxes).float())

        return map(run, rasters) if stream else list(map(run, rasters))

    def export(self, format: str = "onnx", *, out: str | Path | None = None, **settings: Any) -> str:
        """Write an `onnx` model or a TensorRT `engine`, by default beside the weights, and return its path.

        Both take `opset`. An engine also takes `batch`, the most tiles at once, and the `device` to build on.
        """
        from sar_yolo.engine.exporter import export_engine, export_onnx
        from sar_yolo.nn.tracing import OPSET, OPSETS

        self._require_torch("export")
        self._require_weights()
        if format not in EXPORTS:
            raise UsageError(f"cannot export to {format!r}; the formats are {' and '.join(EXPORTS)}")
        refuse_others(settings, ("opset", "batch", "device") if format == "engine" else ("opset",), "export")
        opset, batch = settings.get("opset", OPSET), settings.get("batch", 1)
        if not (isinstance(opset, int) and opset in OPSETS):
            raise UsageError(f"opset={opset}: expected {OPSETS[0]} to {OPSETS[-1]}")
        if not (type(batch) is int and batch > 0):
            raise UsageError(f"batch={batch}: expected a whole number above 0")
        beside = Path(self._weights.name) if self._weights.parent == MODELS else self._weights
        path = Path(out).expanduser() if out else beside.with_suffix(f".{format}")
        if path.suffix.lower() != f".{format}":
            raise UsageError(f"{path}: the name must end in .{format}")
        check_writable(path)
        with ultralytics_on_stderr():
            (export_engine if format == "engine" else export_onnx)(self.model, path, **settings)
        return str(path)

    def save(self, filename: str | Path = "saved_model.pt", half: bool = False) -> None:
        """With `half`, the file is about half the size: see `save_checkpoint`."""
        self._require_torch("save")
        save_checkpoint(Path(filename), Checkpoint(self.model), half)

    def _unsupported(self, *args: Any, **kwargs: Any) -> None:
        """These of Ultralytics' methods unpickle, download, or go round our pipeline."""
        raise UsageError("SARYOLO has train, val, predict, export and save; to load weights, pass them as the model")

    load = tune = track = benchmark = embed = reset_weights = fuse = _unsupported

    def _require_torch(self, action: str) -> None:
        if isinstance(self.model, str):
            raise ModelError(f"{self._source}: cannot {action} it; that takes a .pt checkpoint or a model YAML")

    def _require_weights(self) -> None:
        if self._weights.suffix.lower() in (".yaml", ".yml"):
            raise ModelError(f"{self._source}: has no weights yet; train it first")

    def _runtime(self, device: str | int | None = None) -> Runtime:
        self._require_weights()
        if isinstance(self.model, str):
            return load_runtime(self.model, device)
        # Torch's own version counters would be quicker, but miss a change through `.data`, as in pruning.
        sums = tuple(zlib.crc32(tensor.cpu().contiguous().numpy()) for tensor in self.model.state_dict().values())
        return _frozen(self.model, None if device is None else str(device), (self.model.card, sums))


@lru_cache(maxsize=1)
def _frozen(network: Network, device: str | None, state: object) -> Runtime:
    """`state` only keys the cache, so that a loop over `predict` copies and fuses once, and again after a change."""
    return fastest_runtime(network, device)
