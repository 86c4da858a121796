"""Options that several commands share."""

from typing import Annotated

import typer

DATA_HELP = "A VOC, COCO or YOLO folder as published, or a data YAML."

Weights = Annotated[
    str | None, typer.Option(metavar="FILE", help="A .pt, .onnx or .engine model, or cfar. Default: bundled.")
]
Device = Annotated[str | None, typer.Option(help="cpu, or a GPU's number.")]
Settings = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings.", show_default=False)]
