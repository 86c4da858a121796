"""Scores a model by running the pipeline that `predict` runs."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils import LOGGER, RANK, TQDM

from sar_yolo.datasets.dataset import Dataset
from sar_yolo.datasets.pixels import Loaded
from sar_yolo.datasets.samples import Sample, class_key
from sar_yolo.datasets.scoring import LOWEST_SCORE, Evaluation
from sar_yolo.datasets.splits import splits_to_score
from sar_yolo.engine.metrics import Metrics
from sar_yolo.errors import DataError
from sar_yolo.inference.pipeline import search
from sar_yolo.inference.runtime import Runtime
from sar_yolo.inference.torch_runtime import TorchRuntime
from sar_yolo.nn.network import Network
from sar_yolo.raster.scene import Scene, open_scene

CANDIDATES = 1000  # of a tile, before merging, and more for each labelled object; COCO scores only the best 100


class SarValidator(BaseValidator):
    """Keeps Ultralytics' callbacks and its place in the trainer. It has no cap on detections and no letterbox."""

    def __init__(self, save_dir: Path = Path(), _callbacks: Any = None) -> None:
        super().__init__(save_dir=save_dir, _callbacks=_callbacks)
        self.metrics = Metrics()

    def __call__(self, trainer: Any) -> dict[str, float] | None:
        """After an epoch. Of several processes, the first does it."""
        if RANK > 0:
            return None
        return self.hold_out(trainer.ema.ema, trainer.data["val"], trainer.device).results_dict

    def run_callbacks(self, event: str) -> None:
        run_user_callbacks(self, event)

    def hold_out(self, network: Network, items: Sequence[Loaded], device: torch.device) -> Metrics:
        """Score a network on its run's validation images, at the threshold that suits them best."""
        self.run_callbacks("on_val_start")
        runtime = TorchRuntime(network, device)
        found = [_search(open_scene(item.pixels, network.card.scaling), item.sample, runtime) for item in items]
        evaluation = Evaluation([item.sample for item in items], found, network.card.names)
        self.metrics = Metrics.at(evaluation.best_threshold() or network.card.threshold, {"val": evaluation})
        box = self.metrics.box
        LOGGER.info(
            f"{'val':>11}  AP50 {100 * box.map50:.1f}  AP50:95 {100 * box.map:.1f}  "
            f"precision {100 * box.mp:.1f}  recall {100 * box.mr:.1f}  at score {self.metrics.threshold:.2f}"
        )
        self.run_callbacks("on_val_end")
        return self.metrics

    def score(self, runtime: Runtime, dataset: Dataset, splits: Sequence[str], threshold: float | None) -> Metrics:
        """Score a model on a data set's splits, by default at its own threshold. Each image is searched once."""
        chosen = splits_to_score(dataset, splits)
        ids = _class_ids(runtime.card.names, dataset)
        self.run_callbacks("on_val_start")
        found = {}
        for image, sample in TQDM({s.image: s for part in chosen.values() for s in part}.items(), desc="Validating"):
            boxes = _search(open_scene(sample.image, runtime.card.scaling, sample.band, sample.unit), sample, runtime)
            boxes[:, 5] = ids[boxes[:, 5].astype(int)]
            found[image] = boxes[boxes[:, 5] >= 0]
        evaluations = {
            name: Evaluation(samples, [found[sample.image] for sample in samples], dataset.names)
            for name, samples in chosen.items()
        }
        self.metrics = Metrics.at(runtime.card.threshold if threshold is None else threshold, evaluations)
        self.run_callbacks("on_val_end")
        return self.metrics


def run_user_callbacks(owner: Any, event: str) -> None:
    """Run the callbacks for `event`, but for those that Ultralytics adds: analytics and cloud loggers."""
    callback: Callable[[Any], None]
    for callback in owner.callbacks.get(event, []):
        if not (getattr(callback, "__module__", None) or "").startswith("ultralytics."):
            callback(owner)


def _search(opened: AbstractContextManager[Scene], sample: Sample, runtime: Runtime) -> np.ndarray:
    with opened as scene:
        return search(scene, runtime, LOWEST_SCORE, limit=CANDIDATES + 50 * len(sample.boxes)).boxes


def _class_ids(names: Sequence[str], dataset: Dataset) -> np.ndarray:
    """The data set's id for each of the model's classes, or -1. They are matched by name."""
    keys = {class_key(name): index for index, name in enumerate(dataset.names)}
    ids = np.array([keys.get(class_key(name), -1) for name in names])
    if (ids >= 0).any():
        return ids
    if len(names) == len(keys) == 1:
        LOGGER.warning(f"Scoring the model's class {names[0]!r} as the data set's {dataset.names[0]!r}")
        return np.zeros(1, int)
    raise DataError(
        f"{dataset.source}: its classes ({', '.join(dataset.names)}) are not the model's ({', '.join(names[:10])})"
    )
