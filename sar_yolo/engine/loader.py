"""Batches training crops as Ultralytics' loss expects them."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, Sampler
from ultralytics.utils.ops import xyxy2xywh

from sar_yolo.datasets.crops import Crop, Crops
from sar_yolo.host import cpu_count

Key = tuple[int, int, bool]


class Supply(Dataset[Crop]):
    """Crops by their key and whether the run is finishing, which a loader's workers can learn in no other way."""

    def __init__(self, crops: Crops) -> None:
        self.crops, self._gentle = crops, crops.gentler()

    def __len__(self) -> int:
        return len(self.crops)

    def __getitem__(self, key: Key) -> Crop:
        place, look, finishing = key
        return (self._gentle if finishing else self.crops)[place, look]


class EpochSampler(Sampler[Key]):
    """Keys of crops that no other epoch or process gets, in whole batches, so that a resumed run sees fresh crops.

    The share `mine` of an epoch takes another look at the places of the last epoch's worst false alarms.
    """

    def __init__(self, crops: int, batch: int, rank: int, processes: int, mine: float) -> None:
        self._length = -(-crops // (batch * processes)) * batch
        self._rank, self._processes, self._epoch, self._mined = rank, processes, 0, int(mine * self._length)
        self._worst: list[int] = []
        self.finishing = False
        self.alarms: list[tuple[torch.Tensor, torch.Tensor]] = []
        """For each batch of this epoch, its places and the highest score on the background of each."""

    def set_epoch(self, epoch: int) -> None:
        if self.alarms:
            # A place is shown again only once, or an unlabelled ship would be taught as background for ever.
            places, scores = (torch.cat(column).cpu() for column in zip(*self.alarms, strict=True))
            fresh = places >= (epoch - 1) * self._length * self._processes
            self._worst = places[fresh][scores[fresh].argsort(descending=True, stable=True)[: self._mined]].tolist()
        self._epoch, self.alarms = epoch, []

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Key]:
        start = (self._epoch * self._processes + self._rank) * self._length
        looks = range(start, start + self._length)
        again = dict(zip(np.random.default_rng(start).permutation(looks).tolist(), self._worst, strict=False))
        return ((again.get(look, look), look, self.finishing) for look in looks)


def collate(crops: list[Crop]) -> dict[str, torch.Tensor]:
    images = np.stack([crop.pixels for crop in crops])[:, None]
    boxes = np.concatenate([crop.boxes for crop in crops]) / images.shape[-1]
    return {
        "img": torch.from_numpy(images),
        "places": torch.tensor([crop.place for crop in crops]),
        "bboxes": xyxy2xywh(torch.from_numpy(boxes).float()),
        "cls": torch.from_numpy(np.concatenate([crop.classes for crop in crops])).float()[:, None],
        "batch_idx": torch.from_numpy(np.repeat(np.arange(len(crops)), [len(crop.boxes) for crop in crops])).float(),
    }


def build_loader(
    crops: Crops, batch: int, workers: int, rank: int, processes: int, device: torch.device, mine: float
) -> DataLoader:
    # On a CPU the network needs the cores more: cutting crops is a small share of a step.
    workers = min(workers, cpu_count() // (4 if device.type == "cpu" else processes))
    return DataLoader(
        Supply(crops),
        batch_size=batch,
        sampler=EpochSampler(len(crops), batch, rank, processes, mine),
        collate_fn=collate,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.type == "cuda",
    )
