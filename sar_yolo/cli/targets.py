"""Where `predict` writes, and whether it may."""

import os
from collections.abc import Sequence
from pathlib import Path

from sar_yolo.batch.inputs import Input
from sar_yolo.detector import Options
from sar_yolo.errors import OutputError, UsageError
from sar_yolo.files import unused_path
from sar_yolo.output.detections import check_format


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
        for file in self.files:
            check_format(file, len(scenes))
            if file.is_dir():
                raise OutputError(f"{file}: cannot write: it is a folder")
            if file.is_file():
                inputs = [*options.polygon_files.values(), *(Path(name) for scene in scenes for name in scene.files)]
                if any(path.exists() and file.samefile(path) for path in inputs):
                    raise UsageError(f"{file}: is an input, and would be overwritten; choose another name")
        for target in filter(None, (self.folder, *(file for file in self.files if not file.exists()))):
            nearest = next(path for path in (target, *target.absolute().parents) if path.exists())
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise OutputError(f"{target}: cannot write: {nearest} is not a folder that can be written to")
