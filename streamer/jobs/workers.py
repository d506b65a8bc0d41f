"""Spreading a job over this machine's cores."""

import os
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool
from typing import Any, TypeAlias, TypeVar

from streamer.processes import become_child

Argument = TypeVar("Argument")
Result = TypeVar("Result")

Submit: TypeAlias = Callable[[Any], Callable[[], Any]]
"""Starts the work on one argument, and gives a function that waits for the result."""


class Workers:
    """Does all the work in the calling thread. Subclasses spread it."""

    count = 1

    def map(
        self, function: Callable[[Argument], Result], arguments: Iterable[Argument]
    ) -> Iterator[Result]:
        """Give the results in order, with so few calls under way that memory stays bounded."""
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

    def for_little(self) -> "Workers":
        """Give the workers for a job that is too small to start a process for."""
        return self

    def _submitter(self, function: Callable[[Any], Any]) -> Submit | None:
        """The function may hold a whole model, so each worker is to be given it only once."""
        return None


_function: Callable[[Any], Any] | None = None
"""In a helper process, the function that it was last sent."""


class _NoFunctionError(Exception):
    """The helper is a new process, and has yet to be sent the function."""


def _call_in_helper(function: Callable[[Any], Any] | None, argument: Any) -> Any:
    global _function
    if (_function := function or _function) is None:
        raise _NoFunctionError
    return _function(argument)


class _Helper:
    """A process that starts when it is first given work.

    loky does not import the caller's script again, so a script needs no `__main__` guard.
    """

    def __init__(self) -> None:
        self._executor: Any = None
        self._sent: Callable[[Any], Any] | None = None

    def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        import loky

        self._executor = self._executor or loky.ProcessPoolExecutor(
            1, initializer=become_child, initargs=[os.getpid()], env={"OPENBLAS_NUM_THREADS": "1"}
        )
        unsent, self._sent = None if function is self._sent else function, function
        try:
            return self._executor.submit(_call_in_helper, unsent, argument).result()
        except _NoFunctionError:  # loky replaces a process whose memory has grown
            return self._executor.submit(_call_in_helper, function, argument).result()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


class LocalWorkers(Workers):
    """Runs `count` calls at once: some in helper `processes`, and the rest in threads of this one.

    This process is asked first, because it has its kernels loaded already.
    """

    def __init__(self, count: int, processes: int) -> None:
        self.count = count
        self._helpers = [_Helper() for _ in range(processes)]
        self._threads = ThreadPool(count)  # unlike an executor's, its threads do not hold up Ctrl-C
        self._idle: queue.LifoQueue[_Helper | None] = queue.LifoQueue()
        for helper in *self._helpers, *[None] * (count - processes):
            self._idle.put(helper)

    def for_little(self) -> Workers:
        return Workers()

    def _submitter(self, function: Callable[[Any], Any]) -> Submit:
        return lambda argument: self._threads.apply_async(self._call, (function, argument)).get

    def _call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        helper = self._idle.get()
        try:
            return helper.call(function, argument) if helper else function(argument)
        finally:
            self._idle.put(helper)

    def close(self) -> None:
        """Stop at once, abandoning anything that is still running."""
        self._threads.terminate()
        for helper in self._helpers:
            helper.close()
