"""Spreading a job over processes."""

import multiprocessing
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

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
        # The function may hold a whole model, so each worker is given it only once.
        with tempfile.NamedTemporaryFile(prefix="streamer-") as file:
            pickle.dump(function, file)
            file.flush()
            for argument in arguments:
                pending.append(self.executor.submit(_call, file.name, argument))
                if len(pending) > 3 * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


@lru_cache(1)
def _function_in(name: str) -> Any:
    return pickle.loads(
        Path(name).read_bytes()
    )  # written by our own parent, readable by no one else


def _call(name: str, argument: Any) -> Any:
    return _function_in(name)(argument)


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
