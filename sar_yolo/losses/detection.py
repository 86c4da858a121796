"""The one loss. A model's parts choose its assigner and each of its terms."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import DFLoss
from ultralytics.utils.ops import xywh2xyxy, xyxy2xywh

from sar_yolo.losses import assigners
from sar_yolo.losses.assigners import BACKGROUND, IGNORED, Ships
from sar_yolo.losses.boxes import overlap
from sar_yolo.losses.classes import class_loss, focal_loss, hard_negatives
from sar_yolo.nn.anchor_head import AnchorDetect
from sar_yolo.nn.decomposition import Decomposed
from sar_yolo.nn.heads import Head, Predictions
from sar_yolo.nn.network import Network

Terms = dict[str, torch.Tensor]
binary_loss = functional.binary_cross_entropy_with_logits


class DetectionLoss:
    """Reads the gains `box`, `cls` and `dfl` from `network.args`. A stock head keeps Ultralytics' own loss."""

    def __init__(self, network: Network) -> None:
        self.head, self.parts, self.gains = network.head, network.parts, network.args
        weights = self.parts.class_weights or getattr(network, "class_weights", None)  # the latter from `cls_pw`
        self.class_weights = torch.ones(self.head.nc) if weights is None else torch.as_tensor(weights).float()
        self.class_weights = self.class_weights.to(next(network.parameters()).device)
        self.batches_per_step = 1
        """How many batches, accumulated or on other GPUs, the trainer sums in one step."""
        self.note_alarms: Callable[[torch.Tensor, torch.Tensor], None] | None = None
        """Hears of each batch's places, and the highest score that each has outside its ships."""
        self.stock = None if isinstance(self.head, Head) else DetectionModel.init_criterion(network)

    def __call__(self, output: Any, decomposed: Decomposed | None, batch: Terms) -> tuple[torch.Tensor, Terms]:
        """The total to minimise, and each weighted term for the log."""
        images = batch["img"]
        # Ultralytics' recipes sum over a batch. The papers' average over it.
        scale = 1 / self.batches_per_step if isinstance(self.head, AnchorDetect) else len(images)
        total, logged = self.stock(output, batch) if self.stock else (torch.zeros(()), {})
        with torch.autocast(images.device.type, enabled=False):
            ships = _ships(batch)
            terms = {} if self.stock else self._detection_terms(output, ships)
            if self.note_alarms and not self.stock:
                self.note_alarms(batch["places"], self._false_alarms(output, ships))
            if decomposed:
                terms["orth_loss"] = self.parts.orthogonality * orthogonality(*decomposed[:2])
                terms["rec_loss"] = self.parts.reconstruction * (decomposed.reconstruction - images).square().mean()
        return total.sum() + scale * sum(terms.values()), logged | {name: t.detach() for name, t in terms.items()}

    def update(self) -> None:
        """Called after each epoch, for the stock losses that change over a run."""
        if self.stock and hasattr(self.stock, "update"):
            self.stock.update()

    @torch.no_grad()
    def assign(self, predictions: Predictions, ships: Ships) -> tuple[torch.Tensor, torch.Tensor]:
        """[B, A] ships, and [B, A] targets for the score: 1 for a positive, or less under a soft assigner."""
        name, anchors = self.parts.assigner, predictions.anchors
        if not len(ships.boxes):
            matched = torch.full(predictions.classes.shape[:2], BACKGROUND, device=anchors.device)
        elif name in ("retinanet", "ssd"):
            matched = assigners.by_iou(ships, anchors, 0.4 if name == "retinanet" else 0.5, 0.5)
        elif name == "yolov5":
            matched = assigners.by_side_ratio(ships, anchors)
        else:
            boxes = xywh2xyxy(self.head.decode(predictions.boxes, anchors))
            if name == "yolov3":
                matched = assigners.by_best_shape(ships, anchors, boxes)
            elif name == "tal":
                chances = self.head.probabilities(predictions)
                return assigners.by_alignment(ships, anchors, boxes, chances, self.head.steps)
            else:
                candidates = assigners.by_iou(ships, anchors, 0.1, 0.1)
                own = candidates.clamp(min=0)
                logits = self.head.probabilities(predictions).logit(1e-7)
                costs = focal_loss(logits, functional.one_hot(ships.classes, self.head.nc)[own].float(), 0.25, 2)
                costs += 1 - overlap(boxes, ships.boxes[own], "giou")
                matched = assigners.by_mixture(candidates, costs, ships, predictions.counts, self.parts.gmm_ignore)
        return matched, (matched >= 0).float()

    @torch.no_grad()
    def _false_alarms(self, predictions: Predictions, ships: Ships) -> torch.Tensor:
        """[B]: each image's highest score at an anchor that is more than a cell away from every ship."""
        centres, cells = predictions.anchors[:, :2], predictions.anchors[:, 4:]
        near = ((centres + cells > ships.boxes[:, None, :2]) & (centres - cells < ships.boxes[:, None, 2:])).all(-1)
        scores = self.head.probabilities(predictions).amax(-1)
        return scores.index_add(0, ships.images, near.to(scores.dtype), alpha=-1).amax(1)

    def _detection_terms(self, predictions: Predictions, ships: Ships) -> Terms:
        """Each term is a sum over anchors, divided by the number of positives."""
        head, parts, extras = self.head, self.parts, predictions.extras
        matched, targets = self.assign(predictions, ships)
        at = (matched >= 0).nonzero(as_tuple=True)  # P positives
        own, weights, anchors, raw = matched[at], targets[at], predictions.anchors[at[1]], predictions.boxes[at]
        truth, decoded = ships.boxes[own], head.decode(raw, anchors)
        boxes = xywh2xyxy(decoded)

        if parts.box_loss in ("mse", "smooth_l1"):
            compare = functional.mse_loss if parts.box_loss == "mse" else functional.smooth_l1_loss
            offsets = head.offsets(decoded, anchors), head.offsets(xyxy2xywh(truth), anchors)
            errors = compare(*offsets, reduction="none").sum(-1)
        else:
            errors = 1 - overlap(boxes, truth, parts.box_loss)
        sums = {
            "box_loss": self.gains.box * (errors * weights).sum(),
            "cls_loss": self.gains.cls * self._class_sum(predictions.classes, matched, targets, at, ships.classes[own]),
        }
        if head.bins > 1:
            sides = torch.cat([anchors[:, :2] - truth[:, :2], truth[:, 2:] - anchors[:, :2]], 1) / anchors[:, 4:]
            spread = DFLoss(head.bins)(raw.reshape(-1, head.bins), sides)[:, 0]
            sums["dfl_loss"] = self.gains.dfl * (spread * weights).sum()
        if head.objectness:
            if head.objectness == "iou":
                targets = targets.index_put(at, overlap(boxes.detach(), truth).clamp(min=0))
            counted = (matched != IGNORED).float()
            sums["obj_loss"] = parts.obj * binary_loss(extras["objectness"], targets, counted, reduction="sum")
        if "quality" in extras:
            quality = overlap(boxes.detach(), truth, parts.iou_branch).clamp(min=0)
            sums["iou_loss"] = parts.quality * binary_loss(extras["quality"][at], quality, weights, reduction="sum")
        if "density" in extras:
            crowding = density(ships)[own]
            sums["den_loss"] = parts.density * binary_loss(extras["density"][at], crowding, weights, reduction="sum")
        return {name: value / weights.sum().clamp(min=1) for name, value in sums.items()}

    def _class_sum(
        self,
        logits: torch.Tensor,
        matched: torch.Tensor,
        targets: torch.Tensor,
        at: tuple[torch.Tensor, ...],
        classes: torch.Tensor,
    ) -> torch.Tensor:
        """Over the positives `at`, and also over the background unless an objectness output answers for that."""
        wanted = torch.zeros_like(logits[at]).scatter_(1, classes[:, None], 1.0)
        if not self.head.objectness:
            wanted *= targets[at][:, None]
        total = (class_loss(logits[at], wanted, self.parts) * self.class_weights[classes]).sum()
        if self.head.objectness:
            return total
        losses, counted = class_loss(logits, torch.zeros_like(logits), self.parts), matched == BACKGROUND
        if self.parts.cls_loss == "softmax":
            counted = hard_negatives(losses, counted, len(classes))
        return total + (losses * counted).sum()


def _ships(batch: Terms) -> Ships:
    count, _, height, width = batch["img"].shape
    boxes = xywh2xyxy(batch["bboxes"]) * batch["bboxes"].new_tensor([width, height] * 2)
    return Ships(boxes, batch["cls"][:, 0].long(), batch["batch_idx"].long(), count)


def density(ships: Ships) -> torch.Tensor:
    """[G]: each ship's highest IoU with another in its image, which adaptive NMS predicts (Liu et al., 2019)."""
    others = (ships.images[:, None] == ships.images).fill_diagonal_(False)
    return functional.pad(overlap(ships.boxes[:, None], ships.boxes) * others, (0, 1)).amax(1)


def orthogonality(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The size of two [N, ...] branches' flattened inner product over their lengths, as a mean over the batch."""
    return functional.cosine_similarity(a.flatten(1).float(), b.flatten(1).float()).abs().mean()
