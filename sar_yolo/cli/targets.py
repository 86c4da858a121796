"""Where `predict` writes, and whether it may."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from sar_yolo.batch.inputs import Input
from sar_yolo.cli.console import discard
from sar_yolo.detector import Options
from sar_yolo.errors import OutputError, UsageError
from sar_yolo.files import check_not_input, check_writable, unused_path, writing
from sar_yolo.output.detections import Detections, check_format


class Targets:
    """What `--out` and `--report` name: stdout or an archive's folder, and files that gather all sources."""

    def __init__(self, out: str | None, report: str | None) -> None:
        path = Path(out).expanduser() if out else unused_path(Path("ships.geojson"))
        self.stdout = out == "-"
        self.folder = path if out and not self.stdout and (out.endswith(("/", os.sep)) or path.is_dir()) else None
        self.files = [] if self.stdout or self.folder else [path]
        if report is not None:
            if Path(report).suffix.lower() != ".html":
                raise UsageError(f"{report}: the report's name must end in .html")
            self.files.append(Path(report).expanduser())
        for file in self.files:
            check_format(file)

    def __str__(self) -> str:
        return " and ".join(str(target) for target in (self.stdout and "stdout", self.folder, *self.files) if target)

    def check(self, scenes: Sequence[Input], options: Options) -> None:
        """Raise now what would otherwise waste the search, or cost the user a file."""
        if self.stdout and sys.stdout is None:
            raise OutputError("stdout: cannot write: it is closed")
        if self.folder:
            check_writable(self.folder, folder=True)
        inputs = [*options.polygon_files.values(), *(Path(name) for scene in scenes for name in scene.files)]
        for file in self.files:
            check_format(file, len(scenes))
            check_writable(file)
            check_not_input(file, inputs)

    def write(self, ships: Detections) -> None:
        """Files first, as whoever reads stdout may have gone."""
        for file in self.files:
            ships.save(file)
        if self.stdout:
            with writing("stdout"):
                try:
                    print(ships.to_geojson(), end="", flush=True)
                except OSError:
                    discard(sys.stdout)
                    raise
