"""Atomic writes, and whether one may be made."""

import errno
import itertools
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sar_yolo.errors import OutputError, UsageError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace the files only once all their contents are on the disk."""
    with ExitStack() as drafts:
        for path, content in files.items():
            drafts.enter_context(_drafted(path, content))


@contextmanager
def _drafted(path: Path, content: bytes) -> Iterator[None]:
    """Writes `content` beside `path`, and moves it there if the block succeeds."""
    target = Path(os.path.realpath(path))  # write through a link, not over it
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    with writing(path):
        if is_stream(path):
            path.write_bytes(content)
            yield
            return
        _refuse_read_only(path)
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                with suppress(OSError):  # there is no earlier file, or the file system has no modes
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            yield
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def writing(target: object) -> Iterator[None]:
    """Reports a failed write as the fault of `target`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{target}: cannot write: {error.strerror}") from error


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, such as /dev/stdout, which cannot be replaced."""
    return path.exists() and not path.is_file()


def check_writable(path: Path, *, folder: bool = False) -> None:
    """Raise now, before any work is spent, if the file `path` cannot be written, or none in the folder `path`."""
    with writing(path):
        if not folder:
            if path.is_dir():
                raise OutputError(f"{path}: cannot write: it is a folder")
            _refuse_read_only(path)
            if is_stream(path):
                return
        target = Path(os.path.realpath(path))
        nearest = next(place for place in (target, *target.parents)[0 if folder else 1 :] if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OutputError(f"{path}: cannot write: {nearest} is not a folder that can be written to")


def _refuse_read_only(path: Path) -> None:
    """A rename asks only the folder for leave, and would replace a file that its owner has protected."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")


def check_not_input(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of `inputs` under any name."""
    if path.is_file() and any(other.exists() and path.samefile(other) for other in inputs):
        raise UsageError(f"{path}: is an input, and would be overwritten; choose another name")


def unused_path(path: Path) -> Path:
    """`path`, or if that is taken the first free one of `name-2`, `name-3` and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([path], numbered) if not candidate.exists())
