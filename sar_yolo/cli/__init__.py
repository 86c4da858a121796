"""The command line, a thin layer over `detect` and `SARYOLO`."""

import logging
import os
import signal
import sys

from sar_yolo.cli.console import StderrHandler, fail, say
from sar_yolo.errors import SarYoloError, UsageError

STOPPED = 130


def main(args: list[str] | None = None) -> None:
    """Exit with 0 on success, 1 for bad input, 2 for wrong usage, and 130 if stopped by Ctrl-C or SIGTERM."""
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: PTH123, SIM115  # it is None if it was closed
    logger, handler = logging.getLogger("sar_yolo"), StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are cleared away
    try:
        code = _run(args)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        logger.removeHandler(handler)
    if code == STOPPED:
        say("Stopped. Finished files are kept")
    sys.exit(code)


def _run(args: list[str] | None) -> int | str | None:
    try:
        from sar_yolo.cli.commands import app  # here, as Ctrl-C can come during an import

        return app(args, prog_name="sar-yolo")
    except SystemExit as stop:
        return stop.code
    except KeyboardInterrupt:
        return STOPPED
    except SarYoloError as error:
        fail(error)
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        return 1
