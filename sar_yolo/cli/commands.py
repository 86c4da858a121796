"""The table of commands. Each imports only what it needs."""

from typing import Annotated

import typer

from sar_yolo.cli import analyst, designer, researcher
from sar_yolo.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    analyst.predict,
    researcher.train,
    researcher.val,
    researcher.export,
    designer.anchors,
    designer.ablate,
    designer.models,
    analyst.demo,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"sar-yolo {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find ships in radar (SAR) imagery.

    Example: sar-yolo predict scene.tif -o ships.geojson
    """
