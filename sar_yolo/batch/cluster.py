"""Workers on a Dask cluster."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from sar_yolo.batch.work import WorkerDiedError
from sar_yolo.errors import SarYoloError, UsageError
from sar_yolo.host import share_cores

log = logging.getLogger(__name__)

TIMEOUT = 10  # seconds for the scheduler to answer


class ClusterError(SarYoloError):
    """The cluster cannot be used."""


class Cluster:
    """The workers of the scheduler at `address`. Dask hands the calls of one that dies to another."""

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise UsageError("a scheduler needs Dask: pip install 'sar-yolo[dask]'") from error
        self._address, self._killed = address, distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=TIMEOUT, set_as_default=False)
        except (OSError, RuntimeError) as error:
            raise ClusterError(f"{address}: no Dask scheduler answered within {TIMEOUT} s") from error
        except (ValueError, TypeError) as error:
            raise UsageError(f"{address}: not a scheduler's address, such as tcp://HOST:8786: {error}") from error
        self._mute = logging.Filter(__name__)  # Dask logs tracebacks for losses that are told here in one line
        logging.getLogger("distributed.client").addFilter(self._mute)
        self._executor = self._client.get_executor(pure=False)
        self._threads: dict[str, int] = {}
        if not self.slots:
            log.info("%s: waiting for a worker", address)

    @property
    def slots(self) -> int:
        """Twice the workers' threads, which come and go, so that none waits for the client."""
        try:
            self._threads = self._client.nthreads()
        except Exception as error:  # which one depends on how far the client has got in closing
            raise self._lost() from error
        return 2 * sum(self._threads.values())

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        answer: Future[Any] = Future()

        def settle(future: Future[Any]) -> None:
            error = self._lost() if future.cancelled() else future.exception()
            if error is None:
                answer.set_result(future.result())
            elif isinstance(error, self._killed):
                answer.set_exception(WorkerDiedError("as did each worker that tried it"))
            elif isinstance(error, SarYoloError):
                answer.set_exception(error)
            else:
                hint = "the scheduler and its workers need this version of sar-yolo"
                answer.set_exception(ClusterError(f"{self._address}: cannot run the search ({hint}): {error!r}"))

        self._executor.submit(partial(_sar_yolo, call, self._threads)).add_done_callback(settle)
        return answer

    def close(self) -> None:
        self._client.close()  # and the scheduler drops this client's tasks
        logging.getLogger("distributed.client").removeFilter(self._mute)

    def _lost(self) -> ClusterError:
        return ClusterError(f"{self._address}: lost the connection to the scheduler")


def _sar_yolo(call: Callable[[], Any], threads: dict[str, int]) -> Any:
    """Run `call` with one thread's share of its machine. Dask's dashboard shows this name."""
    from distributed import get_worker

    worker = get_worker()
    host = urlsplit(worker.address).hostname
    beside = sum(count for address, count in threads.items() if urlsplit(address).hostname == host)
    share_cores(max(beside, worker.state.nthreads))
    return call()
