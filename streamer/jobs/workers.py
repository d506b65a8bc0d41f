"""Spreading a job over this machine's cores, or over a Dask cluster."""

import logging
import multiprocessing
import pickle
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing.pool import ThreadPool
from typing import Any, TypeAlias, TypeVar

from streamer.errors import StreamerError
from streamer.processes import become_child, usable_cores

Argument = TypeVar("Argument")
Result = TypeVar("Result")


_Submit: TypeAlias = Callable[[Any], Callable[[], Any]]
"""Starts the work on one argument, and gives a function that waits for the result."""


class Workers:
    """Does all the work in this process. Subclasses spread it."""

    count = 1

    def map(
        self, function: Callable[[Argument], Result], arguments: Iterable[Argument]
    ) -> Iterator[Result]:
        """Results in order, with few enough in flight that memory stays bounded."""
        if (submit := self._submitter(function)) is None:
            yield from map(function, arguments)
            return
        pending: deque[Callable[[], Result]] = deque()
        for argument in arguments:
            pending.append(submit(argument))
            if len(pending) > 4 * self.count:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()

    def _submitter(self, function: Callable[[Any], Any]) -> _Submit | None:
        """The function may hold a whole model, so each worker is to be given it only once."""
        return None


_adopted: Callable[[Any], Any]


def _call_adopted(function: Callable[[Any], Any] | None, argument: Any) -> Any:
    global _adopted
    _adopted = function or _adopted
    return _adopted(argument)


class _Helper:
    """A process of its own, which starts when it is first given work."""

    def __init__(self) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), become_child)
        self._function: Callable[[Any], Any] | None = None

    def close(self) -> None:
        """At once: anything still running has been abandoned."""
        for process in list(self.pool._processes.values()):  # `kill_workers` from Python 3.14 on
            process.kill()
        self.pool.shutdown(cancel_futures=True)

    def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        is_new, self._function = function is not self._function, function
        return self.pool.submit(_call_adopted, function if is_new else None, argument).result()


class _Cores(Workers):
    """This process, which has its kernels loaded already, and helpers for the other cores."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._helpers = [_Helper() for _ in range(count - 1)]
        self._threads = ThreadPool(count)  # unlike an executor's, its threads do not hold up Ctrl-C
        self._idle: queue.LifoQueue[_Helper | None] = queue.LifoQueue()
        for helper in *self._helpers, None:
            self._idle.put(helper)

    def _submitter(self, function: Callable[[Any], Any]) -> _Submit:
        return lambda argument: self._threads.apply_async(self._call, (function, argument)).get

    def _call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        helper = self._idle.get()
        try:
            return helper.call(function, argument) if helper else function(argument)
        finally:
            self._idle.put(helper)

    def close(self) -> None:
        self._threads.terminate()
        for helper in self._helpers:
            helper.close()


def _apply(function: Callable[[Any], Any], argument: Any) -> Any:
    return function(argument)


class _Cluster(Workers):
    def __init__(self, client: Any) -> None:
        self._client = client
        self.count = max(sum(client.nthreads().values()), 2)

    def _submitter(self, function: Callable[[Any], Any]) -> _Submit:
        # As a task and not as scattered data, so that it is made again if its worker dies.
        shared = self._client.submit(pickle.loads, pickle.dumps(function), pure=False)
        return lambda argument: self._client.submit(_apply, shared, argument, pure=False).result


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """`jobs` processes, by default one for each core."""
    if (count := jobs or usable_cores()) == 1:
        yield Workers()
        return
    with closing(_Cores(count)) as cores:
        yield cores


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        with local_workers(jobs) as workers:
            yield workers
        return
    try:
        import dask
        import distributed
    except ImportError:
        raise StreamerError(
            '--scheduler needs an extra; in streamer\'s folder, run: pip install ".[cluster]"'
        ) from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "10GB"})
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise StreamerError(f"{scheduler}: no Dask scheduler answers there") from None
    with client:
        if not client.nthreads():
            logging.getLogger(__name__).info("%s has no workers yet; waiting for one", scheduler)
        try:
            yield _Cluster(client)
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise StreamerError(
                f"{scheduler}: the cluster lost the job ({type(error).__name__})"
            ) from None
