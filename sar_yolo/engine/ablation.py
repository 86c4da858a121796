"""Runs an ablation plan, and tabulates it. No test split is scored."""

import csv
import hashlib
import io
import json
import re
import statistics
import timeit
from pathlib import Path

import numpy as np
from ultralytics.utils import LOGGER

from sar_yolo.catalog import find_model
from sar_yolo.datasets.dataset import load_dataset
from sar_yolo.datasets.samples import class_key
from sar_yolo.engine.exporter import export_onnx
from sar_yolo.engine.model import SARYOLO
from sar_yolo.engine.plan import Plan, Variant
from sar_yolo.engine.runs import is_finished
from sar_yolo.engine.settings import training_settings
from sar_yolo.engine.streams import ultralytics_on_stderr
from sar_yolo.engine.weights import check_class_weights, configure, read_blueprint
from sar_yolo.errors import DataError, UsageError
from sar_yolo.files import write_together
from sar_yolo.inference.runtime import load_runtime
from sar_yolo.nn.checkpoint import load_checkpoint
from sar_yolo.nn.network import measure

SCORES = {"AP50": "metrics/mAP50(B)", "AP50:95": "metrics/mAP50-95(B)"}
Row = dict[str, str | int | float | None]


def run_plan(plan: Plan) -> Path:
    """Train what is not yet trained, and write `results.md` and `results.csv`. Returns the path of the first."""
    _check_class_weights(plan)
    with ultralytics_on_stderr():
        for seed in plan.seeds:
            for variant in plan.variants:
                folder = _folder(plan, variant, seed)
                if not is_finished(folder):
                    LOGGER.info(f"\n{variant.name}, seed {seed}")
                    started = (folder / "args.yaml").exists()
                    settings = {} if started else variant.settings | {"seed": seed}
                    SARYOLO(variant.model).train(plan.data, out=folder, resume=started, **settings)
        rows = [_row(plan, variant) for variant in plan.variants]
    tables = {"results.csv": _csv(rows), "results.md": _markdown(plan, rows)}
    write_together({plan.out / name: text.encode() for name, text in tables.items()})
    return plan.out / "results.md"


def _check_class_weights(plan: Plan) -> None:
    """Before anything is trained. Unlike the other settings, these depend on the data."""
    if weighted := [variant for variant in plan.variants if "class_weights" in variant.settings]:
        names = tuple({class_key(name): name for path in plan.data for name in load_dataset(path).names}.values())
        for variant in weighted:
            given = read_blueprint(variant.model)
            settings = training_settings(given.yaml, variant.settings) | {"model": str(variant.model)}
            try:
                check_class_weights(configure(given, names, settings), names)
            except UsageError as error:
                raise DataError(f"{variant.name}: {error}") from error


def _folder(plan: Plan, variant: Variant, seed: int) -> Path:
    """Named also by what it trains, so that an edited variant never takes over the scores of its former self."""
    recipe = json.dumps([plan.data, variant.settings], sort_keys=True, default=str).encode()
    pretrained = variant.settings.get("pretrained")
    files = [variant.model, *([find_model(pretrained, ".pt")] if isinstance(pretrained, str) else [])]
    digest = hashlib.sha256(recipe + b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
    return plan.out / "-".join([*re.findall(r"\w+", variant.name[:60]), digest]) / f"seed{seed}"


def _best_epoch(folder: Path) -> dict[str, float]:
    with (folder / "results.csv").open(encoding="utf-8") as file:
        epochs = [{name: 100 * float(row[key]) for name, key in SCORES.items()} for row in csv.DictReader(file)]
    return max(reversed(epochs), key=lambda scores: scores["AP50:95"])


def _row(plan: Plan, variant: Variant) -> Row:
    folders = [_folder(plan, variant, seed) for seed in plan.seeds]
    runs = [_best_epoch(folder) for folder in folders]
    row: Row = {"variant": variant.name, "seeds": len(runs)}
    for name in SCORES:
        values = [run[name] for run in runs]
        row[name] = round(statistics.mean(values), 2)
        row[f"{name} sd"] = round(statistics.stdev(values), 2) if len(values) > 1 else None

    network, exported = (
        load_checkpoint(folders[0] / "weights" / "best.pt").network,
        folders[0] / "weights" / "best.onnx",
    )
    if not exported.exists():
        export_onnx(network, exported)
    runtime, image = load_runtime(exported), np.random.default_rng(0).random((1, 1, 640, 640), np.float32)
    seconds = statistics.median(timeit.repeat(lambda: runtime(image), number=1, repeat=21))
    parameters, gflops = measure(network)
    return row | {"parameters": parameters, "GFLOPs": round(gflops, 2), "latency ms": round(1000 * seconds, 1)}


def _csv(rows: list[Row]) -> str:
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, rows[0], lineterminator="\n")
    writer.writeheader()
    # A spreadsheet would take a name such as "+ attention" for a formula.
    writer.writerows(row | {"variant": re.sub(r"^(?=\s*[-=+@])", "'", str(row["variant"]))} for row in rows)
    return buffer.getvalue()


def _markdown(plan: Plan, rows: list[Row]) -> str:
    lines = ["| Variant | AP50 | AP50:95 | Parameters | GFLOPs | Latency (ms) |", "|---|--:|--:|--:|--:|--:|"]
    for row in rows:
        name = re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(str(row["variant"]).split()))
        scores = [f"{row[s]:.1f}" + ("" if row[f"{s} sd"] is None else f" ± {row[f'{s} sd']:.1f}") for s in SCORES]
        cells = [name, *scores, f"{row['parameters']:,}", f"{row['GFLOPs']:.1f}", f"{row['latency ms']:.1f}"]
        lines.append(f"| {' | '.join(cells)} |")
    ((unit, amount),) = plan.budget.items()
    note = (
        "The best epoch on the validation split, as mean ± standard deviation over seeds "
        f"{', '.join(map(str, plan.seeds))}, each with `{unit}={amount}`. "
        "GFLOPs and latency are for one 640 px tile, the latter in ONNX Runtime on the CPU."
    )
    return "\n".join([*lines, "", note, ""])
