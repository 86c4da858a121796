"""`train`, `val` and `export`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sar_yolo.catalog import DEFAULT_MODEL, find_weights
from sar_yolo.cli.console import say, table
from sar_yolo.cli.options import DATA_HELP, Device, Settings, Weights
from sar_yolo.errors import UsageError
from sar_yolo.files import check_writable, unused_path, write_atomically
from sar_yolo.host import loading_for_good

if TYPE_CHECKING:
    from sar_yolo.datasets.scoring import Scores
    from sar_yolo.engine.model import SARYOLO


def train(
    settings: Settings = None,
    data: Annotated[list[str] | None, typer.Option(help=f"{DATA_HELP} Repeat it to train one model on all.")] = None,
    model: Annotated[str, typer.Option(help="A model's name or YAML, or a .pt file to fine-tune.")] = DEFAULT_MODEL,
    out: Annotated[Path | None, typer.Option(help="A new or empty folder. Default: runs/train, numbered.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on the run in --out, or the latest.")] = False,
    band: Annotated[str | None, typer.Option(help="A band's name or number. The model keeps to it.")] = None,
) -> None:
    """Train a model, and write weights/best.pt and weights/last.pt.

    Example: sar-yolo train --data SSDD --out runs/ssdd time=0.5
    """
    trained = _open(model)
    given = _parse(settings, ("data", "model", "out", "resume")) | ({"band": band} if band else {})
    try:
        trained.train(data, out=out, resume=resume, **given)
    except KeyboardInterrupt:
        if trained.trainer:
            say(f"\nTo carry on: sar-yolo train --out {shlex.quote(str(trained.trainer.save_dir))} --resume")
        raise
    say(f"Best weights: {trained.trainer.best}")


def val(
    data: Annotated[str, typer.Option(help=DATA_HELP)],
    weights: Weights = None,
    split: Annotated[list[str] | None, typer.Option(help="A split to score. Default: each held-out one.")] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Also write the figures to this file.")] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The precision-recall plot. Default: runs/val/pr_curve.png, numbered.")
    ] = None,
    conf: Annotated[float | None, typer.Option(help="The threshold for P, R and F1. Default: the model's.")] = None,
    device: Device = None,
    band: Annotated[str | None, typer.Option(help="A band's name or number. Default: the model's.")] = None,
) -> None:
    """Score a model by the COCO protocol.

    Example: sar-yolo val --data SSDD --split test --split test_inshore --json scores.json
    """
    if json_file:
        check_writable(json_file)
    model = _open(find_weights(weights, device))
    from sar_yolo.engine import plots

    plot = plot or unused_path(Path("runs", "val", "pr_curve.png"))
    plots.check_name(plot)
    metrics = model.val(data, split=split or (), conf=conf, device=device, band=band)
    print(_table(metrics.splits))
    if json_file:
        write_atomically(json_file, (json.dumps(metrics.to_dict(), indent=2) + "\n").encode())
    plots.precision_recall(metrics.evaluations, plot)  # last, so that a read-only working folder loses no figures
    say(f"Precision-recall plot: {plot}")


def export(
    settings: Settings = None,
    weights: Annotated[str, typer.Option(metavar="FILE", help="A .pt model.")] = DEFAULT_MODEL,
    format: Annotated[str, typer.Option(help="onnx, or engine for TensorRT.")] = "onnx",
    out: Annotated[Path | None, typer.Option("--out", "-o", help="The file. Default: beside the weights.")] = None,
) -> None:
    """Export a model for any image size and batch, and check it against PyTorch.

    Example: sar-yolo export --weights runs/ssdd/weights/best.pt --format onnx
    """
    model = _open(weights)
    given = _parse(settings, ("weights", "format", "out"))
    say(f"Written to {model.export(format, out=out, **given)}")


def _open(model: str | Path) -> "SARYOLO":
    with loading_for_good():
        from sar_yolo.engine.model import SARYOLO
    return SARYOLO(model)


def _parse(pairs: list[str] | None, options: tuple[str, ...]) -> dict[str, Any]:
    """Values as Ultralytics reads them. `options` are the keys that this command takes as `--key`."""
    from sar_yolo.engine.settings import parse_value

    settings = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise UsageError(f"{pair!r} is not a setting; write it as key=value")
        if key in options:
            raise UsageError(f"write {pair} as --{key}{'' if key == 'resume' else f' {value}'}")
        settings[key] = parse_value(key, value)
    return settings


def _table(splits: "dict[str, Scores]") -> str:
    """A row for each figure and a column for each split."""

    def column(scores: "Scores") -> dict[str, str]:
        figures = {"AP50": scores.ap50, "AP75": scores.ap75, "AP50:95": scores.ap50_95}
        figures |= {"AP small": scores.ap_small, "AP medium": scores.ap_medium, "AP large": scores.ap_large}
        if len(scores.ap50_by_class) > 1:
            figures |= {f"AP50 of {name}": value for name, value in scores.ap50_by_class.items()}
        for iou, at in (("0.5", scores.iou50), ("0.75", scores.iou75)):
            figures |= {f"Precision, IoU {iou}": at.precision, f"Recall, IoU {iou}": at.recall, f"F1, IoU {iou}": at.f1}
        percents = {name: "-" if value is None else f"{100 * value:.1f}" for name, value in figures.items()}
        return {
            "Images": f"{scores.images}",
            "Objects": f"{scores.objects}",
            **percents,
            "Threshold": f"{scores.threshold:g}",
        }

    columns = [{"": name, **column(scores)} for name, scores in splits.items()]
    return table([[row, *(entry[row] for entry in columns)] for row in columns[0]])
