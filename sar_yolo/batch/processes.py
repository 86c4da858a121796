"""Workers on this machine.

Not a `multiprocessing` pool: that runs the user's script again in each worker, fails every task when one worker dies,
and leaves its workers behind when it is killed. These take pickled calls on stdin, and end when it closes.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from sar_yolo.batch.work import WorkerDiedError
from sar_yolo.host import cpu_count, share_cores


class Processes:
    """`slots` workers that share the cores. One that dies fails only the call that it held, and is replaced."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._threads = ThreadPoolExecutor(slots)
        self._started: list[subprocess.Popen[bytes]] = []
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._closing, self._closed = threading.Lock(), False
        for _ in range(slots):
            self._idle.put(self._start())

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        return self._threads.submit(self._run, call)

    def close(self) -> None:
        with self._closing:
            self._closed = True
        for process in self._started:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._started:
            with suppress(OSError), process:  # closes its pipes, and waits for it
                pass

    def _start(self) -> subprocess.Popen[bytes]:
        threads = str(max(cpu_count() // self.slots, 1))
        environment = os.environ | dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({self.slots})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if sys.__stderr__ else subprocess.DEVNULL,
            env=environment | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self._started.append(process)
        return process

    def _run(self, call: Callable[[], Any]) -> Any:
        process: Any = self._idle.get()
        try:
            pickle.dump(call, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            with suppress(OSError), process:
                pass
            code = process.returncode
            with self._closing:
                process = process if self._closed else self._start()
            raise WorkerDiedError(signal.strsignal(-code) if code < 0 else f"exit code {code}") from None
        finally:
            self._idle.put(process)
        if isinstance(answer, Exception):
            raise answer
        return answer


def serve(sharers: int) -> None:
    """A worker's whole life."""
    share_cores(sharers)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    calls: SimpleQueue[Callable[[], Any]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(1)  # the parent is gone, so stop even in the middle of a scene

    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            answer = calls.get()()
        except Exception as error:
            error.add_note(traceback.format_exc())
            answer = error
        with suppress(BrokenPipeError):
            pickle.dump(answer, answers)
            answers.flush()
