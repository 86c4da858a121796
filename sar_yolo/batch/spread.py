"""Shares scenes out among workers, and finds the scene that is to blame when one dies."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

from sar_yolo.batch.inputs import Input
from sar_yolo.batch.work import Outcome, WorkerDiedError
from sar_yolo.errors import RasterError

CHUNK_SCENES, CHUNK_BYTES = 32, 8 << 20  # small chips travel together, up to these limits
RECOUNT = 5  # seconds between looks for new workers


class Workers(Protocol):
    @property
    def slots(self) -> int:
        """How many calls they should hold at once."""
        ...

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        """The future raises `WorkerDiedError` if its worker does."""
        ...

    def close(self) -> None: ...


def spread(
    workers: Workers, scenes: dict[int, Input], task: Callable[[list[Input]], Callable[[], list[Outcome]]]
) -> Iterator[tuple[int, Outcome]]:
    """Each scene's key and outcome, once, as it finishes.

    Each scene that a dead worker held is tried again while nothing else runs: a neighbour may have taken the memory.
    """
    waiting, suspects = deque(scenes), deque[int]()
    running: dict[Future[list[Outcome]], list[int]] = {}

    def submit(chunk: list[int]) -> Future[list[Outcome]]:
        return workers.submit(task([scenes[key] for key in chunk]))

    while waiting or running or suspects:
        if suspects and not running:
            key = suspects.popleft()
            try:
                (outcome,) = submit([key]).result()
            except WorkerDiedError as error:
                name = scenes[key].name
                outcome = Outcome(name, RasterError(f"{name}: the process that searched it died ({error})"))
            yield key, outcome
            continue
        slots = max(workers.slots, 1)
        while waiting and not suspects and len(running) < slots:
            chunk = _take(waiting, scenes, min(len(waiting) // (2 * slots), CHUNK_SCENES))
            running[submit(chunk)] = chunk
        for future in wait(running, RECOUNT, FIRST_COMPLETED).done:
            chunk = running.pop(future)
            if isinstance(future.exception(), WorkerDiedError):
                suspects += chunk
            else:
                yield from zip(chunk, future.result(), strict=True)


def _take(waiting: deque[int], scenes: dict[int, Input], most: int) -> list[int]:
    chunk = [waiting.popleft()]
    size = scenes[chunk[0]].size
    while len(chunk) < most and (size := size + scenes[waiting[0]].size) <= CHUNK_BYTES:
        chunk.append(waiting.popleft())
    return chunk
