"""Progress bars, tables and printed events."""

import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from streamer.events.types import Event
from streamer.events.writers import Format, clock, json_line, printable, table_line
from streamer.jobs.progress import Progress, log

if TYPE_CHECKING:
    from streamer.alerts.counting import AlertFigures
    from streamer.learn.report import Report
    from streamer.training.validation import Evaluation

_RETRY = 0.5


class Bars(Progress):
    """A bar on a terminal; elsewhere a line now and then. `hidden` is for when results are scrolling."""

    def __init__(self, hidden: bool = False) -> None:
        super().__init__()
        self._hidden = hidden

    @contextmanager
    def stage(
        self, title: str, total: float, in_bytes: bool = False
    ) -> Iterator[Callable[[float], None]]:
        if self._hidden or not sys.stderr.isatty():
            yield (lambda amount: None) if self._hidden else _Lines(title, total).advance
            return
        from rich import progress
        from rich.console import Console

        columns = progress.Progress.get_default_columns()
        speed = progress.TransferSpeedColumn() if in_bytes else progress.MofNCompleteColumn()
        with progress.Progress(
            *columns, speed, console=Console(stderr=True), redirect_stdout=False
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda amount: bar.advance(task, amount)


class _Lines:
    def __init__(self, title: str, total: float) -> None:
        self._title, self._total, self._done = title, total or 1, 0.0
        self._began = self._last = time.monotonic()

    def advance(self, amount: float) -> None:
        self._done, now = self._done + amount, time.monotonic()
        if self._done and now - self._last > max(5, (now - self._began) / 10):
            self._last, left = now, (now - self._began) * (self._total / self._done - 1)
            log.info(
                "%s: %.0f%%, %s left",
                self._title,
                100 * self._done / self._total,
                clock(max(left, 0)),
            )


def print_report(report: "Report", heading: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table("class", box=None, pad_edge=False)
    table.add_column("items", justify="right")
    table.add_column("right", justify="right")
    table.add_column("taken for")
    for name, share in report.per_class.items():
        row = report.confusion[name]
        wrong = sorted((-count, other) for other, count in row.items() if count and other != name)
        mistakes = ", ".join(f"{other} {-count}" for count, other in wrong[:3])
        table.add_row(
            Text(printable(name)), str(sum(row.values())), f"{share:.1%}", Text(printable(mistakes))
        )
    if report.interval:
        Console(highlight=False, width=None if sys.stdout.isatty() else 200).print(table)
        low, high = report.interval
        figure = f"{report.accuracy:.1%} {report.covers or ''}".rstrip()
        print(f"\n{heading}: {figure} (95% interval {low:.1%} to {high:.1%})")
        print(f"Counting `unknown` as wrong: {report.named_right:.1%}")
        print(
            f"Single windows, as a live camera would be labelled: {report.window_accuracy or 0:.1%}"
        )
    if report.accuracy_on_seen_views is not None:
        print(f"On new clips of views it has seen: {report.accuracy_on_seen_views:.1%}")
    if isinstance(report.auc, float):
        print(f"Area under the ROC curve, over tenths of a second: {report.auc:.1%}")
    if report.false_accepts is not None:
        print(f"Items of no class that were given one: {report.false_accepts:.1%}")
    for note in report.advice:
        print(f"\n{printable(note)}")


def print_evaluation(found: "Evaluation", heading: str, as_json: bool) -> None:
    import msgspec

    from streamer.learn.mistakes import advice_on, mistakes_of

    report = msgspec.structs.replace(found.report, advice=advice_on(found.report, found.verdicts))
    alerts = {label: trial.figures for label, trial in found.alerts.items()}
    if as_json:
        figures = msgspec.to_builtins(report) | ({"alerts": alerts} if alerts else {})
        print(msgspec.json.encode(figures | {"mistakes": mistakes_of(found.verdicts)}).decode())
        return
    print_report(report, heading)
    for label, each in alerts.items():
        _print_alerts(label, each)


def _print_alerts(label: str, figures: "AlertFigures") -> None:
    limit = f"above {figures.threshold:g}" if figures.threshold else "at any score"
    print(f"\nAlerts on {printable(label)}, {limit}:")
    for sentence in figures.sentences():
        print(f"  {sentence}")


def stdout_format() -> Format:
    return table_line if sys.stdout.isatty() else json_line


def print_event(event: Event) -> None:
    sys.stdout.buffer.write(stdout_format()(event))
    sys.stdout.buffer.flush()


class Echo:
    """The sink that prints events. It has its own thread, so a stalled reader stalls no camera."""

    def __init__(self) -> None:
        self._format = stdout_format()
        self._lines: queue.Queue[bytes | None] = queue.Queue(10_000)
        self._thread = threading.Thread(target=self._print, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        with suppress(queue.Full):  # `seq` shows the reader what it missed
            self._lines.put_nowait(self._format(event))

    def close(self) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(None)
        self._thread.join(0.2)

    def _print(self) -> None:
        while line := self._lines.get():
            while line:
                try:
                    line = line[os.write(sys.stdout.fileno(), line) :]
                except OSError:  # a full disk may have room again later
                    time.sleep(_RETRY)
