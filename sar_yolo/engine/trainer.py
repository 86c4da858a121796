"""Ultralytics' training loop, with our data, network, schedule and checkpoints."""

import math
import re
import subprocess
import time
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.models.yolo.detect import DetectionTrainer
from ultralytics.utils import DEFAULT_CFG_DICT, LOGGER, RANK, YAML
from ultralytics.utils.ops import make_divisible
from ultralytics.utils.plotting import plot_results
from ultralytics.utils.torch_utils import init_seeds, parse_device, unwrap_model

from sar_yolo.datasets.bands import chosen_band, on_band
from sar_yolo.datasets.crops import Augmentation, Crops
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.datasets.splits import prepare_training
from sar_yolo.engine import plots
from sar_yolo.engine.loader import build_loader
from sar_yolo.engine.muon import Muon
from sar_yolo.engine.runs import drafted
from sar_yolo.engine.schedule import rate_factor, stepped_factor
from sar_yolo.engine.settings import OURS
from sar_yolo.engine.streams import ultralytics_on_stderr
from sar_yolo.engine.validator import SarValidator, run_user_callbacks
from sar_yolo.engine.weights import read_blueprint, starting_network, starting_weights
from sar_yolo.errors import ModelError, UsageError
from sar_yolo.files import write_atomically
from sar_yolo.host import keep_freed_memory
from sar_yolo.losses.detection import DetectionLoss
from sar_yolo.nn.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from sar_yolo.nn.devices import choose_device, use_every_core
from sar_yolo.nn.network import measure

# Settings of the base class that users cannot change.
FIXED = {"close_mosaic": 0, "task": "detect", "mode": "train"}
# Ultralytics' average grows to span 10,000 steps. Muon turns the weights so far in that time that their mean no longer
# suits the mean of the batch norms' statistics.
MAX_DECAY = 0.998
OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory")  # torch's words on a GPU, and on a CPU


class SarTrainer(DetectionTrainer):
    """Trains from `overrides`: every key of `settings.TRAIN`, `parts`, `model`, `data`, `save_dir` and `resume`.

    All that it needs is in those settings, since each process of a multi-GPU run builds its own trainer from them.
    """

    def __init__(self, cfg: Any = None, overrides: dict[str, Any] | None = None, _callbacks: Any = None) -> None:
        settings = {**(overrides or {}), **FIXED}
        # Whatever can be refused is read here, before the run's folder is created.
        if choose_device(settings["device"]).type != "cuda" and settings["amp"] in ("fp16", "bf16"):
            raise UsageError(f"amp={settings['amp']} has no effect without a CUDA device")
        last = Path(settings["save_dir"], "weights", "last.pt")
        self._stored = load_checkpoint(last) if settings["resume"] and last.exists() else None
        model = Path(settings["model"])
        given = self._stored.network if self._stored else read_blueprint(model)
        source = None if self._stored else starting_weights(model, given, settings["pretrained"])
        datasets = [load_dataset(path, settings["band"]) for path in settings["data"]]
        chosen = set(map(chosen_band, datasets)) - {None} or {(source or given).card.band}
        band = chosen.pop() if len(chosen) == 1 else None
        datasets = [on_band(dataset, band) for dataset in datasets]
        self._data = prepare_training(datasets, given.card.scaling, settings["fraction"])
        if self._stored and self._stored.training and self._stored.training["data"] != self._data.digest():
            raise ModelError(f"{last}: was trained on other images or classes; fine-tune it as --model in a new run")
        init_seeds(settings["seed"])
        self._network = self._stored.network if self._stored else starting_network(given, source, self._data, settings)
        self._network.card = replace(self._network.card, band=band)
        processes = len(parse_device(settings["device"]).split(","))
        if settings["batch"] // processes < (1 if settings["imgsz"] > self._network.stride.max() else 2):
            raise UsageError(f"batch={settings['batch']} leaves each device too few images for batch norm")
        self._epoch_limit, self._imgsz = settings["epochs"], settings["imgsz"]
        self._step = 0
        self._seconds_before = 0.0  # spent on this run before it was resumed
        self._results = ""  # what results.csv holds

        # The base class lists a hundred settings, most of them unused, and writes args.yaml in place, where a full
        # disk would leave a run that cannot be resumed. So it starts in a scratch folder, without the user's callbacks.
        folder = Path(settings["save_dir"]).resolve()
        with ultralytics_on_stderr(quiet=True), drafted(folder / "args.yaml") as draft:
            super().__init__({**DEFAULT_CFG_DICT, **OURS, "parts": {}}, settings | {"save_dir": str(draft.parent)})
            self.args.workers, self.args.save_dir, self.args.name = settings["workers"], str(folder), folder.name
            YAML.save(draft, vars(self.args))
        self.save_dir, self.wdir, self.csv = folder, folder / "weights", folder / "results.csv"
        self.last, self.best = self.wdir / "last.pt", self.wdir / "best.pt"
        self.callbacks |= {event: list(callbacks) for event, callbacks in (_callbacks or {}).items()}
        if RANK in (-1, 0) and not self.ddp:
            self.run_callbacks("on_pretrain_routine_start")
        self.callbacks["on_train_batch_end"].insert(0, SarTrainer._stop_after_iterations)
        if self.device.type == "cpu":
            use_every_core()
            keep_freed_memory()

    def train(self) -> None:
        if self.ddp:
            self.resume = True  # or Ultralytics deletes the run's folder as it starts the other processes
        with ultralytics_on_stderr(quiet=not self.args.verbose):
            try:
                super().train()
            except subprocess.CalledProcessError as error:
                raise ModelError(f"{self.save_dir}: a training process failed; its message is above") from error
            except (MemoryError, RuntimeError) as error:
                if isinstance(error, RuntimeError) and not OUT_OF_MEMORY.search(str(error)):
                    raise
                raise ModelError(f"{self.save_dir}: out of memory; lower batch= or imgsz= in a new run") from error
            if self.ddp:
                self.validator = self.get_validator()
                self._score_best()

    def run_callbacks(self, event: str) -> None:
        run_user_callbacks(self, event)

    def _stop_after_iterations(self) -> None:
        if self._step == self.args.iterations:
            self.stop = True

    # Data

    def get_dataset(self) -> dict[str, Any]:
        data = self._data
        names = dict(enumerate(data.names))
        return {"train": data.train, "val": data.val, "names": names, "nc": len(names), "channels": 1}

    def get_dataloader(self, dataset_path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train") -> DataLoader:
        items = dataset_path  # what `get_dataset` gave for the split
        if mode != "train":
            return DataLoader(items)  # only counted: the validator reads whole images
        augmentation = Augmentation(**{field.name: getattr(self.args, field.name) for field in fields(Augmentation)})
        zooms = [self._network.card.zoom(item.sample.shape) for item in items]
        crops = Crops(items, self.args.imgsz, augmentation, self.args.seed, zooms)
        processes = max(self.world_size, 1)
        return build_loader(crops, batch_size, self.args.workers, max(RANK, 0), processes, self.device, self.args.mine)

    def _build_train_pipeline(self) -> None:
        # The base class has rounded the size up to the coarsest stride, which only upsampled levels need.
        multiple = self._network.multiple
        self.args.imgsz, self.stride = make_divisible(self._imgsz, multiple), max(multiple, 32)
        BaseTrainer._build_train_pipeline(self)  # the detection trainer's only adds a cap on detections
        if self.args.iterations:
            self.epochs = self._epoch_limit = math.ceil(self.args.iterations / len(self.train_loader))

    def get_class_counts(self) -> np.ndarray:
        classes = np.concatenate([item.sample.classes for item in self._data.train])
        return np.bincount(classes, minlength=self.data["nc"]).astype(np.float32)

    # Network and optimiser

    def setup_model(self) -> dict[str, Any] | None:
        self.model = self._network
        if self.device.type == "cpu":
            self.model.to(memory_format=torch.channels_last)
        parameters, gflops = measure(self.model)
        LOGGER.info(f"{Path(self.args.model).stem}: {parameters:,} parameters, {gflops:.1f} GFLOPs at 640 px")
        return self._stored.training if self._stored else None

    def _setup_train(self) -> None:
        """Set mixed precision ourselves, since Ultralytics downloads a model to check it."""
        wanted, self.args.amp = self.args.amp, False
        self.args.imgsz = make_divisible(self._imgsz, max(int(self._network.stride.max()), 32))  # or it warns
        super()._setup_train()
        self.args.amp = wanted
        self._resumable, self.args.save = self.args.save, True  # or a run that stops early would save nothing
        decay = self.ema.decay
        self.ema.decay = lambda updates: min(decay(updates), MAX_DECAY)
        self._network.criterion = DetectionLoss(self._network)
        if self.args.mine:
            self._network.criterion.note_alarms = lambda *batch: self.train_loader.sampler.alarms.append(batch)
        if self.args.time:  # for the progress bar, until an epoch has been timed
            self.epochs = min(self._epoch_limit, self.start_epoch + 2)
        self.amp = wanted not in (False, "fp32") and self.device.type == "cuda"
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.amp and wanted != "bf16")
        if self._stored and self._stored.training and self._stored.training["scaler"]:
            self.scaler.load_state_dict(self._stored.training["scaler"])

    def build_optimizer(
        self, model: nn.Module, name: str, lr: float, momentum: float, decay: float, iterations: float
    ) -> torch.optim.Optimizer:
        if name == "Muon":
            return Muon(model, lr, momentum, decay)
        return super().build_optimizer(model, name, lr, momentum, decay, iterations)

    # Schedule. The rate is set at every step, so that a run under `time` ends at the foot of its decay.

    def _get_warmup_iterations(self, num_batches: int) -> int:
        return 0

    def _setup_scheduler(self) -> None:
        """Under `time` this is also called after each epoch, with an estimate that is wrong for a resumed run."""
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, lambda _: 1.0)
        if self._step:
            done = self.epoch + 1
            self.epochs = max(math.ceil(done * self.args.time * 3600 / self._seconds()), done + 2)
            self.epochs = min(self.epochs, self._epoch_limit)
            self.args.epochs = self._epoch_limit

    def _seconds(self) -> float:
        return time.time() - self.train_time_start

    def _model_train(self) -> None:
        """Called as each epoch starts."""
        super()._model_train()
        self.train_time_start -= self._seconds_before
        self._seconds_before = 0.0
        self.train_loader.sampler.set_epoch(self.epoch)
        self._step = self.epoch * len(self.train_loader)
        self.train_loader.sampler.finishing = self.args.finish > 0 and self._progress() + self.args.finish > 1 - 1e-9

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        self._step += 1
        self._network.criterion.batches_per_step = self.accumulate * max(self.world_size, 1)
        batch = super().preprocess_batch(batch)
        if self.args.size_range:
            low, high = (math.ceil(side / self.stride) for side in self.args.size_range)
            side = self.stride * int(np.random.default_rng([self.args.seed, self._step]).integers(low, high + 1))
            batch["img"] = nn.functional.interpolate(batch["img"], (side, side), mode="bilinear")
        return batch

    def _progress(self, back: int = 0) -> float:
        """The share of the run that was done `back` batches ago, or that the clock has used up."""
        progress = (self._step - back) / (self.args.iterations or len(self.train_loader) * self._epoch_limit)
        if self.args.time:
            clock = [self._seconds()]
            if RANK != -1:  # every process must take the same step
                distributed.broadcast_object_list(clock, 0)
            progress = max(progress, clock[0] / (self.args.time * 3600))
        return float(progress)

    def optimizer_step(self) -> None:
        progress = self._progress(back=1)
        warm = min(self._step / max(self.args.warmup_epochs * len(self.train_loader), 1), 1)
        if self.args.steps:
            factor = warm * stepped_factor(progress, self.args.steps)
        else:
            factor = warm * rate_factor(progress, self.args.hold, self.args.lrf, self.args.cos_lr)
        for group in self.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * factor
        super().optimizer_step()

    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Stop before broken weights are saved. Ultralytics would unpickle the last checkpoint and go again."""
        if not torch.stack([parameter.isfinite().all() for parameter in self.model.parameters()]).all():
            raise ModelError(f"{self.save_dir}: training diverged in epoch {epoch + 1}; try a lower lr0, or amp=False")
        return False

    # Validation and checkpoints

    def get_validator(self) -> SarValidator:
        return SarValidator(self.save_dir, _callbacks=self.callbacks)

    def save_metrics(self, metrics: dict[str, float]) -> None:
        """As Ultralytics' file, but replaced whole: a row that is appended can be cut short."""
        measured = {key: value for key, value in metrics.items() if not key.startswith("val/")}  # losses, left at 0
        row = {"epoch": self.epoch + 1, "time": self._seconds(), **measured}
        self._results = (self._results or ",".join(row) + "\n") + ",".join(f"{v:.6g}" for v in row.values()) + "\n"
        write_atomically(self.csv, self._results.encode())

    def save_model(self) -> bool:
        """`last.pt` goes last: a run that is killed between the writes repeats the epoch, and loses nothing."""
        network = self.ema.ema
        if threshold := self.validator.metrics.threshold:
            network.card = replace(network.card, threshold=threshold)
        if self.best_fitness == self.fitness:
            save_checkpoint(self.best, Checkpoint(network))
        if self.save_period > 0 and self.epoch % self.save_period == 0:
            save_checkpoint(self.wdir / f"epoch{self.epoch}.pt", Checkpoint(network))
        training = {
            "epoch": self.epoch,
            "seconds": self._seconds(),
            "data": self._data.digest(),
            "weights": unwrap_model(self.model).state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler.state_dict(),
            "ema_updates": self.ema.updates,
            "best_fitness": self.best_fitness,
            "best_epoch": self.stopper.best_epoch,
            "alarms": self.train_loader.sampler.alarms,
            "results": self._results,
        }
        if self.stop or self._resumable:
            save_checkpoint(self.last, Checkpoint(network, None if self.stop else training))
        return True

    def check_resume(self, overrides: dict[str, Any]) -> None:
        self.resume = self.args.resume = self._stored is not None

    def resume_training(self, ckpt: dict[str, Any] | None) -> None:
        """The average was just copied from the stored network, which is right; the live weights are stored apart."""
        if ckpt is None:
            return
        unwrap_model(self.model).load_state_dict(ckpt["weights"])
        self.optimizer.load_state_dict(ckpt["optimizer"])
        self.ema.updates = ckpt["ema_updates"]
        self.best_fitness = ckpt["best_fitness"]
        self.train_loader.sampler.alarms = ckpt.get("alarms", [])
        self.stopper.best_fitness, self.stopper.best_epoch = self.best_fitness or 0.0, ckpt["best_epoch"]
        self.start_epoch, self._seconds_before = ckpt["epoch"] + 1, ckpt["seconds"]
        self._results = ckpt["results"]
        LOGGER.info(f"Resuming at epoch {self.start_epoch + 1}")

    def final_eval(self) -> None:
        if RANK == -1:  # after several GPUs, the process that started them does it
            self._score_best()

    def _score_best(self) -> None:
        best = load_checkpoint(self.best).network
        metrics = self.validator.hold_out(best, self._data.val, self.device)
        self.metrics = metrics.results_dict
        if self.args.plots:
            plots.precision_recall(metrics.evaluations, self.save_dir / "pr_curve.png")
            if best.parts.decomposition:
                plots.decomposition(best, self._data.val, self.save_dir / "decomposition.png")

    # Plots. Ultralytics' own picture of a batch downloads a font.

    def plot_metrics(self) -> None:
        with drafted(self.save_dir / "results.png") as draft:
            draft.with_suffix(".csv").write_text(self._results, encoding="utf-8")
            plot_results(draft.with_suffix(".csv"))

    def plot_training_samples(self, batch: dict[str, Any], ni: int) -> None:
        plots.batch(batch, self.save_dir / f"train_batch{ni}.jpg")

    def plot_training_labels(self) -> None:
        plots.labels([item.sample for item in self._data.train], self._data.names, self.save_dir / "labels.jpg")
