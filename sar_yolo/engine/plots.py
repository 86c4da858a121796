"""Pictures of a run. They use no window and no downloaded font."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from ultralytics.utils.ops import xywh2xyxy
from ultralytics.utils.plotting import colors

from sar_yolo.datasets.anchors import Anchors, shape_iou
from sar_yolo.datasets.cutouts import Overview
from sar_yolo.datasets.pixels import Loaded
from sar_yolo.datasets.samples import Sample
from sar_yolo.datasets.scoring import Evaluation
from sar_yolo.errors import UsageError
from sar_yolo.files import write_atomically
from sar_yolo.nn.network import Network


def check_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".svg", ".pdf"):
        raise UsageError(f"{path}: a plot's name must end in .png, .jpg, .svg or .pdf")


def _save(figure: Figure, path: Path) -> None:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(buffer, format=path.suffix[1:], dpi=120)
    write_atomically(path, buffer.getvalue())


def _plain(text: str) -> str:
    """Text that matplotlib will not read as a formula."""
    return text.replace("$", r"\$")


def precision_recall(evaluations: Mapping[str, Evaluation], path: Path) -> None:
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    for name, evaluation in evaluations.items():
        if (precision := evaluation.curve()) is not None:
            axes.plot(
                np.linspace(0, 1, len(precision)), precision, label=f"{_plain(name)}: AP50 {100 * precision.mean():.1f}"
            )
    axes.set(
        xlabel="Recall", ylabel="Precision", xlim=(0, 1.01), ylim=(0, 1.01), title="Precision and recall at IoU 0.5"
    )
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(loc="lower left")
    _save(figure, path)


def labels(samples: Sequence[Sample], names: Sequence[str], path: Path) -> None:
    """How many objects each class has, and how large they are."""
    boxes = np.concatenate([sample.boxes for sample in samples])
    classes = np.concatenate([sample.classes for sample in samples])
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    counts, sizes = figure.subplots(1, 2)
    counts.bar_label(counts.barh(list(map(_plain, names)), np.bincount(classes, minlength=len(names))))
    counts.set(xlabel="Objects in training")
    sizes.scatter(*(boxes[:, 2:] - boxes[:, :2]).T, s=4, alpha=0.4)
    sizes.set(xlabel="Width (pixels)", ylabel="Height (pixels)", xscale="log", yscale="log")
    _save(figure, path)


def batch(tensors: Mapping[str, Any], path: Path) -> None:
    """Up to 16 crops of a training batch, with their boxes."""
    images = (tensors["img"][:16, 0] * 255).byte().cpu().numpy()
    size, columns = images.shape[-1], math.ceil(len(images) ** 0.5)
    pitch = size + 4
    sheet = np.full((pitch * math.ceil(len(images) / columns), pitch * columns, 3), 255, np.uint8)
    corners = [(pitch * (index % columns) + 2, pitch * (index // columns) + 2) for index in range(len(images))]
    for (x, y), image in zip(corners, images, strict=True):
        sheet[y : y + size, x : x + size] = image[..., None]
    boxes = (xywh2xyxy(tensors["bboxes"]) * size).cpu().numpy()
    for index, label, box in zip(
        tensors["batch_idx"].int().tolist(), tensors["cls"][:, 0].tolist(), boxes, strict=True
    ):
        if index < len(images):
            x0, y0, x1, y1 = (box + corners[index] * 2).round().astype(int).tolist()
            cv2.rectangle(sheet, (x0, y0), (x1, y1), colors(label + 1, bgr=True))
    write_atomically(path, cv2.imencode(path.suffix, sheet)[1].tobytes())


def anchors(fitted: Anchors, path: Path) -> None:
    figure = Figure(figsize=(6, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.scatter(
        fitted.sizes[:, 0],
        fitted.sizes[:, 1],
        s=5,
        alpha=0.5,
        c=shape_iou(fitted.sizes, fitted.shapes).argmax(axis=1),
        cmap="tab20",
    )
    axes.scatter(fitted.shapes[:, 0], fitted.shapes[:, 1], s=90, marker="x", color="black")
    axes.set(xlabel="Width (pixels)", ylabel="Height (pixels)", xscale="log", yscale="log")
    axes.set_title(f"{len(fitted.shapes)} anchors, mean IoU {fitted.mean_iou:.3f}")
    _save(figure, path)


@torch.no_grad()
def decomposition(network: Network, items: Sequence[Loaded], path: Path, side: int = 256) -> None:
    """Both branches' mean activation and the reconstruction, for a few images; those with clutter come first."""
    labelled = [item for item in items[:200] if len(item.sample.boxes)]
    chosen = sorted(labelled, key=lambda item: Overview.of(item).is_cluttered, reverse=True)[:4] or items[:1]
    figure = Figure(figsize=(10, 2.6 * len(chosen)), layout="constrained")
    for row, item in zip(figure.subplots(len(chosen), 4, squeeze=False), chosen, strict=True):
        x, y = (max(int(corner) - side // 3, 0) for corner in (*item.sample.boxes.ravel(), 0, 0)[:2])
        window = item.pixels[y : y + side, x : x + side]
        image = np.pad(window, [(0, side - length) for length in window.shape]) / np.float32(255)
        maps = network.eval().decompose(torch.from_numpy(image)[None, None])[1] or ()
        pictures = [image, *(tensor[0].mean(0).numpy() for tensor in maps)]
        titles = ("Input", "Discriminative", "Interference", "Reconstruction")
        for axes, picture, title in zip(row, pictures, titles, strict=False):
            axes.imshow(picture, **({"cmap": "gray", "vmin": 0, "vmax": 1} if title in titles[::3] else {}))
            axes.set(title=title, xticks=[], yticks=[])
    _save(figure, path)
