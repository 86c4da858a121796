"""Detection heads. Each subclasses `Detect`, or Ultralytics would give it stride 32 and no export flag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Conv, Detect
from ultralytics.utils.tal import dist2bbox

from sar_yolo.errors import ModelError
from sar_yolo.nn.parts import Parts


@dataclass(frozen=True)
class Predictions:
    """A head's raw outputs for B images at A anchors, in float32. Anchors run by level, row, column and shape."""

    boxes: torch.Tensor  # [B, A, 4], or [B, A, 4 × bins] for distributions
    classes: torch.Tensor  # [B, A, classes] logits
    extras: dict[str, torch.Tensor]  # [B, A] logits of objectness, quality and density, where the head has them
    anchors: torch.Tensor  # [A, 5]: centre x and y, width, height and stride, in pixels
    counts: list[int]  # anchors at each level


class Head(Detect):
    """What our heads share: a box and a class branch at each level, the optional outputs, and the scores.

    Each branch, `cv2` for boxes and `cv3` for classes, is a tower and then a predictor. Optional outputs are predicted
    from the box tower.
    """

    objectness: str | None = None
    bins = 1
    shared = False
    """Whether the class branch, too, starts from the box tower."""

    def __init__(self, nc: int, ch: Sequence[int], shapes: list[list[tuple[float, float]]], parts: Parts) -> None:
        """`shapes` are each level's anchors in pixels. With none, each cell has one square of four strides."""
        super().__init__(nc, 1, False, ch)  # with one bin it adds no layer of its own to decode with
        self.shapes, self.parts = shapes, parts
        self.extras = nn.ModuleDict()

    def _extra_names(self) -> list[str]:
        wanted = {
            "objectness": self.objectness,
            "quality": self.parts.iou_branch != "none",
            "density": self.parts.nms == "adaptive",
        }
        return [name for name, present in wanted.items() if present]

    def decode(self, boxes: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
        """Raw boxes as pixel (centre x, centre y, width, height). The last axes broadcast against `anchors`."""
        raise NotImplementedError

    def offsets(self, boxes: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
        """Decoded boxes in the units that the squared and smooth L1 losses compare: cells, and log sizes."""
        centres = (boxes[..., :2] - anchors[..., :2]) / anchors[..., 4:]
        return torch.cat([centres, (boxes[..., 2:].clamp(min=1e-3) / anchors[..., 2:4]).log()], -1)

    def forward(self, maps: list[torch.Tensor]) -> Any:
        """`Predictions` in training. Otherwise [B, 4 + classes, A] boxes and scores, and a last row for density."""
        rows: dict[str, list[torch.Tensor]] = {name: [] for name in ("boxes", "classes", *self.extras)}
        for level, x in enumerate(maps):
            *tower, predictor = self.cv2[level]
            features = x
            for layer in tower:
                features = layer(features)
            rows["boxes"].append(_flatten(predictor(features), 4 * self.bins))
            rows["classes"].append(_flatten(self.cv3[level](features if self.shared else x), self.nc))
            for name in self.extras:
                rows[name].append(_flatten(getattr(self.extras, name)[level](features), 1))
        joined = {name: torch.cat(levels, 1).float() for name, levels in rows.items()}
        predictions = Predictions(
            joined["boxes"],
            joined["classes"],
            {name: joined[name][..., 0] for name in self.extras},
            torch.cat([_anchors(x, self.steps[i], getattr(self, f"cell{i}")) for i, x in enumerate(maps)]),
            [level.shape[1] for level in rows["classes"]],
        )
        if self.training:
            return predictions
        columns = [self.decode(predictions.boxes, predictions.anchors), self.scores(predictions)]
        if "density" in self.extras:
            columns.append(joined["density"].sigmoid())
        output = torch.cat(columns, 2).transpose(1, 2)
        return output if self.export else (output, predictions)

    def probabilities(self, predictions: Predictions) -> torch.Tensor:
        """[B, A, classes]: that an object of each class is there."""
        if self.parts.cls_loss == "softmax":
            chances = with_background(predictions.classes).softmax(-1)[..., 1:]
        else:
            chances = predictions.classes.sigmoid()
        return chances * predictions.extras["objectness"].sigmoid()[..., None] if self.objectness else chances

    def scores(self, predictions: Predictions) -> torch.Tensor:
        """The probabilities, or with an IoU branch √(class × IoU)."""
        chances = self.probabilities(predictions)
        if "quality" not in self.extras:
            return chances
        return (chances * predictions.extras["quality"].sigmoid()[..., None]).sqrt()

    def bias_init(self) -> None:
        """Called once the strides are known."""
        self.steps = self.stride.tolist()
        for level, stride in enumerate(self.steps):
            shapes = self.shapes[level] if self.shapes else [(4 * stride, 4 * stride)]
            rows = torch.tensor([(0, 0, width, height, stride) for width, height in shapes]).float()
            self.register_buffer(f"cell{level}", rows, persistent=False)  # made in `forward`, it would stall a GPU


def _cell_centres(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The [H, W] columns and rows of the middles of the cells of the map `x`."""
    ys, xs = (torch.arange(x.shape[axis], device=x.device).float() + 0.5 for axis in (2, 3))
    return torch.meshgrid(ys, xs, indexing="ij")[::-1]


def _anchors(x: torch.Tensor, stride: float, cell: torch.Tensor) -> torch.Tensor:
    """[H × W × shapes, 5]: the [shapes, 5] anchors of one `cell`, moved to the centre of each cell of the map `x`."""
    centres = torch.stack(_cell_centres(x), -1).reshape(-1, 1, 2) * stride
    return (nn.functional.pad(centres, (0, 3)) + cell).reshape(-1, 5)


def with_background(logits: torch.Tensor) -> torch.Tensor:
    """Logits for a softmax whose first class is the background. Fixing that one at 0 loses no generality."""
    return torch.cat([torch.zeros_like(logits[..., :1]), logits], -1)


def _flatten(x: torch.Tensor, values: int) -> torch.Tensor:
    """[B, shapes × values, H, W] as [B, H × W × shapes, values]."""
    return x.permute(0, 2, 3, 1).reshape(x.shape[0], -1, values)


class LightDetect(Head):
    """Anchor-free, with each side of a box as a distribution over `bins` cells, as in `Detect`.

    It has one 3×3 convolution of `width` channels for boxes and one for classes, where `Detect` has two of each.
    With `shared`, one serves both.
    """

    def __init__(
        self, nc: int, width: int = 32, shared: bool = False, *, bins: int, ch: Sequence[int], parts: Parts
    ) -> None:
        super().__init__(nc, ch, [], parts)
        if bins < 2:
            raise ModelError("LightDetect needs a `reg_max` of 2 or more")
        self.bins, self.shared = bins, shared
        self.cv2, self.cv3 = (
            nn.ModuleList(nn.Sequential(Conv(c, width, 3), nn.Conv2d(width, outputs, 1)) for c in ch)
            for outputs in (4 * bins, nc)
        )
        if shared:
            self.cv3 = nn.ModuleList(nn.Sequential([*branch.children()][-1]) for branch in self.cv3)
        for name in self._extra_names():
            self.extras[name] = nn.ModuleList(nn.Conv2d(width, 1, 1) for _ in ch)

    def decode(self, boxes: torch.Tensor, anchors: torch.Tensor) -> torch.Tensor:
        steps = torch.arange(self.bins, device=boxes.device, dtype=boxes.dtype)
        chances = boxes.reshape(*boxes.shape[:-1], 4, self.bins).softmax(-1)
        # ONNX Runtime multiplies by a vector one anchor at a time, which would take a fifth of the network's time.
        sides = ((chances * steps).sum(-1) if self.export else chances @ steps) * anchors[..., 4:]
        before, after = sides[..., :2], sides[..., 2:]
        return torch.cat([anchors[..., :2] + (after - before) / 2, before + after], -1)

    def bias_init(self) -> None:
        super().bias_init()
        Detect.bias_init(self)


# Ultralytics switches between the next two by setting a class attribute of `Detect` for the whole process.
class DenseDetect(Detect):
    """`Detect` as YOLOv3 to YOLOv9 have it."""

    legacy = True


class DepthwiseDetect(Detect):
    """`Detect` as YOLO11 and later have it."""

    legacy = False


class DeployedDetect(nn.Module):
    """An anchor-free head for prediction, with its anchors along the last axis, where a CPU is fastest.

    A stock head's own `forward` decodes in the input's precision, and makes anchors on the CPU.
    """

    def __init__(self, head: Detect) -> None:
        super().__init__()
        self.i, self.f, self.steps = head.i, head.f, head.stride.tolist()
        self.bins = head.bins if isinstance(head, Head) else head.reg_max
        common = int(isinstance(head, Head) and head.shared)
        self.towers = nn.ModuleList(nn.Sequential(*[*branch.children()][:common]) for branch in head.cv2)
        self.cv2 = nn.ModuleList(nn.Sequential(*[*branch.children()][common:]) for branch in head.cv2)
        self.cv3 = head.cv3

    @staticmethod
    def suits(head: Detect) -> bool:
        """Whether the head's scores are plain sigmoids, and it has no other output."""
        is_plain = isinstance(head, LightDetect) and not head.extras and head.parts.cls_loss != "softmax"
        return is_plain or not isinstance(head, Head)

    def forward(self, maps: list[torch.Tensor]) -> torch.Tensor:
        levels = []
        for x, tower, box_branch, class_branch, stride in zip(
            maps, self.towers, self.cv2, self.cv3, self.steps, strict=True
        ):
            features = tower(x)
            boxes, classes = (branch(features).flatten(2).float() for branch in (box_branch, class_branch))
            sides = _expectation(boxes, self.bins) if self.bins > 1 else boxes
            centres = torch.stack(_cell_centres(x)).flatten(1)[None]
            levels.append(torch.cat([dist2bbox(sides, centres, dim=1) * stride, classes.sigmoid()], 1))
        return torch.cat(levels, 2)


def _expectation(logits: torch.Tensor, bins: int) -> torch.Tensor:
    """[B, 4 × bins, A] distributions as [B, 4, A] means. ONNX Runtime's own softmax is slow over so few values."""
    logits = logits.reshape(logits.shape[0], 4, bins, -1)
    weights = (logits - logits.amax(2, keepdim=True)).exp()
    steps = torch.arange(bins, device=logits.device).float()
    sums = torch.stack([steps, torch.ones_like(steps)]) @ weights
    return sums[:, :, 0] / sums[:, :, 1]
