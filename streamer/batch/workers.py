"""Spreading a job over processes."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from streamer.processes import become_child, usable_cores

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Any executor, or none: then the work is done in this process."""

    executor: Executor | None = None
    count: int = 1

    def map(
        self, function: Callable[[Argument], Result], arguments: Iterable[Argument]
    ) -> Iterator[Result]:
        """Results in order, with few enough in flight that memory stays bounded."""
        if self.executor is None:
            yield from map(function, arguments)
            return
        pending: deque[Future[Result]] = deque()
        for argument in arguments:
            pending.append(self.executor.submit(function, argument))
            if len(pending) > 3 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def local_workers(jobs: int | None) -> Iterator[Workers]:
    """`jobs` processes, by default one for each core."""
    count = jobs or usable_cores()
    if count == 1:
        yield Workers()
        return
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), become_child)
    try:
        yield Workers(pool, count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
