"""Messages for the user. They go to stderr as plain text, whatever a file's name holds."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO


def say(message: object) -> None:
    try:
        print(message, file=sys.stderr)  # a live progress bar swaps this stream, and keeps the line above itself
    except OSError:  # a log that nobody reads, or that has no room, must not cost the work
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Send the rest of a broken stream nowhere. Python would fail on it again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def fail(cause: object) -> None:
    say(f"error: {cause}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[float], None]]:
    """A function that advances a bar, which only a terminal shows."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Searching", total=total)
        yield lambda amount: bar.advance(task, amount)


def table(rows: list[list[str]], text: tuple[int, ...] = (0,)) -> str:
    """Columns lined up to the right, but for those of `text`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join((cell.ljust if i in text else cell.rjust)(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in rows
    )


class StderrHandler(logging.Handler):
    """Prints the package's log. Of notes in a row that differ only in their file, it prints the first."""

    _last: object = None

    def emit(self, record: logging.LogRecord) -> None:
        note = (record.msg, tuple(record.args or ())[1:])
        if record.levelno >= logging.WARNING:
            say(f"warning: {record.getMessage()}")
        elif note != self._last:
            say(record.getMessage())
        self._last = note
