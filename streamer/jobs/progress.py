"""How a long job tells its caller what it is doing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class Progress:
    """Logs faults and shows nothing else. The command line draws bars instead."""

    def __init__(self) -> None:
        self.faults = 0

    @contextmanager
    def stage(
        self, title: str, total: float, in_bytes: bool = False
    ) -> Iterator[Callable[[float], None]]:
        """Gives a function to call with each amount done."""
        yield lambda amount: None

    def fault(self, *messages: str) -> None:
        """Report inputs that were damaged or unreadable. The job goes on."""
        for message in messages:
            self.faults += 1
            log.warning("%s", message)


class Unheard(Progress):
    """For a first pass over inputs whose faults a second pass will report."""

    def fault(self, *messages: str) -> None:
        pass
