"""Everything that a long piece of work runs on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from streamer.errors import StreamerError
from streamer.jobs.cache import cache_of_user
from streamer.jobs.cluster import cluster_workers
from streamer.jobs.progress import Progress
from streamer.jobs.runtime import Runtime
from streamer.jobs.workers import LocalWorkers, Workers
from streamer.processes import usable_cores

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Job:
    """By default the work is done in this process, and only its faults are shown."""

    workers: Workers = field(default_factory=Workers)
    progress: Progress = field(default_factory=Progress)
    runtime: Runtime = field(default_factory=Runtime.of_user)
    cache: Path | None = field(default_factory=cache_of_user)
    """The folder in which descriptions of clips are kept for the next job."""

    def each(
        self, title: str, function: Callable[[Argument], Result], arguments: Sequence[Argument]
    ) -> Iterator[tuple[Argument, Result]]:
        """Run a function on the workers, and give each argument with its result, in order."""
        with self.progress.stage(title, len(arguments)) as advance:
            for pair in zip(arguments, self.workers.map(function, arguments), strict=True):
                yield pair
                advance(1)


@dataclass(frozen=True)
class Resources:
    """What the user has said about where the work is to be done."""

    jobs: int | None = None
    scheduler: str | None = None
    device: str | None = None


@contextmanager
def open_job(
    resources: Resources,
    has_network: bool = False,
    progress: Progress | None = None,
    threads: int = 1,
) -> Iterator[Job]:
    """Up to `threads` of the workers are in this process, which suits work that is not Python's."""
    runtime, progress = Runtime.of_user(resources.device), progress or Progress()
    if resources.jobs is not None and resources.jobs < 1:
        raise StreamerError(f"--jobs must be at least 1, not {resources.jobs}")
    if resources.scheduler:  # each worker tries the device on its own machine
        with cluster_workers(resources.scheduler) as workers:
            yield Job(workers, progress, runtime)
        return
    runtime = runtime.settled(has_network)
    if (count := resources.jobs or usable_cores()) == 1:
        yield Job(Workers(), progress, runtime)
        return
    # Threads share one copy of the network on the GPU, where each process would load its own.
    on_gpu = has_network and runtime.device == "cuda"
    with closing(LocalWorkers(count, processes=0 if on_gpu else max(count - threads, 0))) as local:
        yield Job(local, progress, runtime)
