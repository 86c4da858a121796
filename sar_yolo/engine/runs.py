"""A run's folder: claiming a new one, and picking up an unfinished one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sar_yolo.documents import read_yaml
from sar_yolo.engine.settings import CHANGEABLE_ON_RESUME, TRAIN, check_values, refuse_others
from sar_yolo.errors import OutputError, UsageError
from sar_yolo.files import unused_path, write_atomically
from sar_yolo.nn.checkpoint import load_checkpoint
from sar_yolo.nn.parts import PART_NAMES, read_parts

RUNS = Path("runs")


def new_folder(out: str | Path | None, project: str | None, name: str | None) -> Path:
    """`out`, which must be new or empty, or else the next free `project/name`."""
    if out is None:
        return unused_path(Path(str(project or RUNS), str(name or "train"))).absolute()
    if project or name:
        raise UsageError("`project` and `name` have no effect beside an output folder; give one or the other")
    folder = Path(out).expanduser()
    # A run that is killed as it starts may leave the draft of its first file.
    if folder.exists() and (not folder.is_dir() or any(not path.match(".*.part") for path in folder.iterdir())):
        raise OutputError(f"{out}: is not new or empty; choose another folder, or carry on its run with --resume")
    return folder.absolute()


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """A namesake of `path` in a scratch folder, for code that writes in place. Once whole, it replaces `path`."""
    try:
        with TemporaryDirectory() as scratch:
            yield (draft := Path(scratch, path.name))
            content = draft.read_bytes()
    except OSError as error:
        raise OutputError(f"{path}: cannot write its draft in the temporary folder: {error.strerror}") from error
    write_atomically(path, content)


def folder_to_resume(out: str | Path | None, model: Path, project: str | None, name: str | None) -> Path:
    """`out`, or else the run that `model` is the last checkpoint of, or `project/name`, or the latest run."""
    if out:
        return Path(out).expanduser().absolute()
    if model.name == "last.pt":
        return model.parents[1]
    if name:
        return Path(str(project or RUNS), str(name)).absolute()
    runs = sorted(Path(str(project or RUNS)).glob("*/args.yaml"), key=lambda path: path.stat().st_mtime)
    if not runs:
        raise UsageError(f"no run to resume in {project or RUNS}/; name its folder with --out")
    return runs[-1].parent.absolute()


def is_finished(folder: Path) -> bool:
    last = folder / "weights" / "last.pt"
    return last.exists() and load_checkpoint(last).training is None


def resumed_settings(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that the run in `folder` began with, and the changes that do not make it another run."""
    refuse_others(given, (*TRAIN, *PART_NAMES), "train")
    if not (folder / "args.yaml").is_file():
        raise OutputError(f"{folder}: holds no run to resume; start one without --resume")
    stored = read_yaml(folder / "args.yaml", OutputError)
    last = folder / "weights" / "last.pt"
    checkpoint = load_checkpoint(last) if last.exists() else None
    if checkpoint and checkpoint.training is None:
        raise OutputError(f"{folder}: its run is finished; to train further, start a new one with --model {last}")
    if missing := {"parts", "model", "data"} - stored.keys():
        raise OutputError(f"{folder / 'args.yaml'}: not a sar-yolo run's settings; it lacks {min(missing)!r}")
    settings = {key: stored.get(key, default) for key, default in TRAIN.items()}
    baseline = checkpoint.network.yaml.get("baseline") if checkpoint else None
    asked = {**given, **read_parts({key: given[key] for key in PART_NAMES if key in given}, baseline)}
    for key, value in asked.items():
        before = (settings | stored["parts"]).get(key)
        if key in CHANGEABLE_ON_RESUME:
            settings[key] = value
        elif _plain(value) != _plain(before):
            began = f"has {key}={before}" if before is not None else "did not set it"
            raise UsageError(f"{key}={value} cannot be changed on resuming; the run {began}")
    if "epochs" in given:
        settings["iterations"] = None
    check_values(settings)
    if (
        checkpoint
        and checkpoint.training
        and settings["epochs"] <= (done := checkpoint.training["epoch"] + 1)
        and "epochs" in given
    ):
        raise UsageError(f"epochs={settings['epochs']}: the run has already done {done}")
    return settings | {key: stored[key] for key in ("parts", "model", "data")}


def _plain(value: Any) -> Any:
    """A setting as it reads back from YAML, whatever the case of its letters, and whether a number is text."""
    with suppress(ValueError, TypeError):
        return float(value)
    return value.lower() if isinstance(value, str) else list(value) if isinstance(value, tuple) else value
