"""`anchors`, `ablate` and `models`: the commands that help to choose a design."""

from pathlib import Path
from typing import Annotated

import typer

from sar_yolo.card import Card
from sar_yolo.catalog import CFAR, MODELS
from sar_yolo.cli.console import say, table
from sar_yolo.cli.options import DATA_HELP
from sar_yolo.errors import DataError
from sar_yolo.files import unused_path


def anchors(
    data: Annotated[str, typer.Option(help=DATA_HELP)],
    count: Annotated[int, typer.Option("-k", min=1, max=100, help="How many anchors.")] = 9,
    per_level: Annotated[int, typer.Option(min=1, help="How many to print in each row.")] = 3,
    resize: Annotated[int | None, typer.Option(min=1, help="For a model that resizes images to this side.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    plot: Annotated[Path | None, typer.Option(help="The plot. Default: runs/anchors/anchors.png, numbered.")] = None,
) -> None:
    """Fit anchors to the training boxes by K-Means on 1 - IoU, and print them for a model YAML.

    Example: sar-yolo anchors --data SSDD -k 9
    """
    from sar_yolo.datasets.anchors import box_sizes, fit_anchors
    from sar_yolo.datasets.dataset import load_dataset
    from sar_yolo.datasets.splits import train_and_val
    from sar_yolo.engine import plots

    plot = plot or unused_path(Path("runs", "anchors", "anchors.png"))
    plots.check_name(plot)
    dataset = load_dataset(data)
    if not (train := train_and_val(dataset)[0]):
        raise DataError(f"{data}: has no train split, only {', '.join(dataset.splits)}")
    fitted = fit_anchors(box_sizes(train, Card(dataset.names, resize=resize)), count, data, seed)
    print("anchors:")
    for row in fitted.rows([per_level] * -(-count // per_level)):
        print(f"  - {row}")
    print(f"# mean IoU {fitted.mean_iou:.3f}, best possible recall {fitted.best_possible_recall:.3f}")
    plots.anchors(fitted, plot)
    say(f"Fitted to {len(fitted.sizes):,} boxes; plot: {plot}")


def ablate(plan: Annotated[Path, typer.Argument(metavar="PLAN.yaml", help="The variants, seeds and budget.")]) -> None:
    """Train variants × seeds at an equal budget, and tabulate their validation scores. Run it again to carry on.

    \b
    Example: sar-yolo ablate plan.yaml, where that file holds
      data: SSDD
      budget: {epochs: 20}
      variants: {plain: {}, SIoU: {box_loss: siou}}
    """
    from sar_yolo.engine.ablation import run_plan
    from sar_yolo.engine.plan import read_plan

    written = run_plan(read_plan(plan))
    print(written.read_text(encoding="utf-8"), end="")
    say(f"Written to {written} and {written.with_suffix('.csv')}")


def models() -> None:
    """List the models, with parameters and GFLOPs at 640 px for each size.

    Example: sar-yolo models
    """
    from sar_yolo.engine.weights import open_network
    from sar_yolo.inference.cfar import DESCRIPTION
    from sar_yolo.nn.network import Network, measure

    rows = [["Model", "Size", "Parameters", "GFLOPs", "What it is"]]
    for path in sorted(MODELS.glob("*.yaml")):
        default = open_network(path)
        for index, size in enumerate(default.yaml["scales"]):
            parameters, gflops = measure(Network(default.yaml | {"scale": size}, default.card))
            description = "" if index else default.yaml["description"]
            rows.append([path.stem, size, f"{parameters:,}", f"{gflops:.1f}", description])
    print(table([*rows, [CFAR, "-", "0", "-", DESCRIPTION]], text=(0, 1, 4)))
