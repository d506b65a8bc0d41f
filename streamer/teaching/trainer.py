"""Training in another process, which ends with this one, yields to cameras and holds no GIL of ours."""

import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from streamer.errors import StreamerError
from streamer.events.writers import printable
from streamer.jobs.job import Resources, open_job
from streamer.jobs.progress import Progress
from streamer.processes import become_child, retitle
from streamer.tasks.model import Model
from streamer.tasks.registry import task_named
from streamer.tasks.task import Options, Task
from streamer.training.comparison import Comparison, Example
from streamer.training.planning import plan_training

_NICENESS = 15
_GRACE = 4.0
"""Seconds in which the process may close its workers before it is killed."""


class Order(NamedTuple):
    task: str
    old: Path | None
    untrimmed: bool
    now: list[Example]
    before: list[Example]
    resources: Resources
    destination: Path


class Step(NamedTuple):
    stage: str
    done: float = 0
    total: float = 0


class Outcome(NamedTuple):
    comparison: Comparison | None
    skipped: list[str]
    notes: list[str]


def task_for(name: str, model: Model | None, untrimmed: bool = False) -> Task[Any, Any]:
    """Give the way to train a model again with its own recipe, or else a first one."""
    if model is None:
        return plan_training(Options(task=name))
    return task_named(name)(model.labeller.recipe, Options(untrimmed=untrimmed), model.labeller)


class Trainer:
    """One training. Linux ends its process with the thread that calls `run`."""

    def __init__(self) -> None:
        self.step = Step("Starting")
        self.is_stopped = False

    def run(self, order: Order) -> Outcome:
        spawn = multiprocessing.get_context("spawn")
        ours, theirs = spawn.Pipe(duplex=False)
        process = spawn.Process(target=_train, args=(order, theirs))
        with ours:
            with theirs:
                process.start()
            try:
                return self._follow(ours)
            finally:
                if self.is_stopped:
                    process.terminate()
                process.join(_GRACE)
                process.kill()
                process.join()

    def _follow(self, pipe: Connection) -> Outcome:
        while not self.is_stopped:
            try:
                news = pipe.recv() if pipe.poll(0.1) else self.step
            except EOFError:
                raise StreamerError("The training process died; memory may have run out") from None
            if isinstance(news, StreamerError):
                raise news
            if isinstance(news, Outcome):
                return news
            self.step = news
        raise StreamerError("Training was stopped")


class _Telling(Progress):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe
        self.skipped: list[str] = []

    def fault(self, *messages: str) -> None:
        self.skipped += map(printable, messages)

    @contextmanager
    def stage(
        self, title: str, total: float, in_bytes: bool = False
    ) -> Iterator[Callable[[float], None]]:
        step = Step(title, 0, total)

        def advance(amount: float) -> None:
            nonlocal step
            self._pipe.send(step := step._replace(done=step.done + amount))

        advance(0)
        yield advance


class _Notes(logging.Handler):
    """Keeps the warnings that a terminal would have shown."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(printable(record.getMessage()))


def _train(order: Order, pipe: Connection) -> None:
    become_child()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    retitle("training")
    os.nice(_NICENESS)
    from streamer.training.retraining import retrain

    logging.getLogger("streamer").addHandler(notes := _Notes())
    progress = _Telling(pipe)
    try:
        old = Model.load(order.old) if order.old else None
        task = task_for(order.task, old, order.untrimmed)
        with open_job(order.resources, task.has_network, progress) as job:
            model, comparison = retrain(task, order.now, old, order.before, job)
        model.save(order.destination)
        advice = model.held_out.advice if model.held_out else []
        pipe.send(Outcome(comparison, list(dict.fromkeys(progress.skipped)), notes.lines + advice))
    except StreamerError as error:
        pipe.send(StreamerError("; ".join([printable(str(error)), *progress.skipped[:3]])))
