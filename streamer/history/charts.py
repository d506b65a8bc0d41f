"""A camera's timeline at the size of a chart: what share of each column's time each label had.

Nothing is smoothed or voted away, so a label that lasted a second still shows in a month.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from streamer.arrays import Floats
from streamer.history import blocks
from streamer.history.queries import OVERLAPPING, History, Series

_LONGEST_IN_DETAIL = 30 * 3600
"""A longer chart is made of the blocks' tallies, each of which covers some minutes."""


class Lane(msgspec.Struct):
    label: str
    seconds: float
    runs: list[tuple[int, int, float]]
    """Each is a first column, the column after its last, and the label's share of those."""


class Row(msgspec.Struct):
    model: str
    zone: str | None
    lanes: list[Lane]


class Mark(NamedTuple):
    """An alert or an outage, or all of them that begin in one column."""

    start: float
    end: float
    many: int
    text: str
    id: str | None = None


class Chart:
    def __init__(self, start: float, end: float, columns: int) -> None:
        self.start, self.end, self.columns = start, end, columns
        self.alerts: list[Mark] = []
        self.outages: list[Mark] = []
        self._stretches = defaultdict[tuple[str, str | None], dict[str, list[Floats]]](dict)

    @property
    def column_seconds(self) -> float:
        return (self.end - self.start) / self.columns

    def add(self, model: str, zone: str | None, label: str, stretches: Floats) -> None:
        """Each stretch is a start, an end, and the share of that time which had the label.

        All the versions of a model share a row.
        """
        lanes = self._stretches[model.rpartition("@")[0] or model, zone]
        lanes.setdefault(label, []).append(stretches)

    def rows(self) -> list[Row]:
        rows = []
        for (model, zone), labels in self._stretches.items():
            lanes = [self._lane(label, np.concatenate(labels[label])) for label in sorted(labels)]
            if lanes := [lane for lane in lanes if lane.runs]:
                rows.append(Row(model, zone, lanes))
        return sorted(rows, key=lambda row: (row.zone or "", row.model))

    def _lane(self, label: str, stretches: Floats) -> Lane:
        # The share steps up at each start and down at each end, partly in the column it falls in.
        places = (
            ((stretches[:, :2] - self.start) / self.column_seconds).clip(0, self.columns).ravel()
        )
        steps, columns = (stretches[:, 2:] * [1, -1]).ravel(), places.astype(int)
        late = steps * (places - columns)
        size = self.columns + 2
        changes = np.bincount(columns, steps - late, size) + np.bincount(columns + 1, late, size)
        shares = changes.cumsum()[: self.columns]
        shown = np.where(shares > 1e-6, np.maximum(shares.round(2), 0.01), 0)
        firsts = np.flatnonzero(np.diff(shown, prepend=-1)).tolist()
        runs = zip(firsts, [*firsts[1:], self.columns], shown[firsts].tolist(), strict=True)
        # Several people may have one label at once.
        seconds = round(float(shares.clip(0, 1).sum()) * self.column_seconds, 1)
        return Lane(label, seconds, [run for run in runs if run[2]])


def fill_chart(chart: Chart, history: History, camera: str) -> None:
    span = camera, chart.start, chart.end
    if chart.end - chart.start <= _LONGEST_IN_DETAIL:
        _add_series(chart, history.series(*span))
    else:
        _add_tallies(chart, history, camera)
        _add_series(chart, history.series(*span, is_fresh_only=True))
    chart.alerts = list(_marks(chart, history, camera, "alerts", "rule, id"))
    chart.outages = list(_marks(chart, history, camera, "outages", "cause"))


def _add_series(chart: Chart, found: list[Series]) -> None:
    for series in found:
        windows = series.windows
        stretches = np.c_[blocks.own_starts(windows), windows["end"], np.ones(len(windows))]
        for place, (label, _) in enumerate(series.names):
            chart.add(series.model, series.zone, label, stretches[windows["label"] == place])


def _add_tallies(chart: Chart, history: History, camera: str) -> None:
    execute = history.database.execute
    found = defaultdict[tuple[str, str | None, str], list[tuple[float, float, float]]](list)
    joined = "blocks LEFT JOIN tallies ON block = blocks.rowid"
    query = f"SELECT began, until, tally, blocks.rowid FROM {joined} WHERE {OVERLAPPING}"
    for began, until, tally, row in execute(query, [camera, chart.start, chart.end]):
        if tally is None:
            block = execute("SELECT model, zone, windows FROM blocks WHERE rowid = ?", [row])
            tally = blocks.tally(*block.fetchone())
        model, zone, labels = blocks.read_tally(tally)
        for label, seconds in labels.items():
            found[model, zone, label].append((began, until, seconds / max(until - began, 1e-3)))
    for key, stretches in found.items():
        chart.add(*key, np.array(stretches))


def _marks(chart: Chart, history: History, camera: str, table: str, words: str) -> Iterator[Mark]:
    grouped = (
        f"SELECT min(began) AS start, max(until) AS last, count(*) AS many, max(rowid) AS row "
        f"FROM {table} WHERE {OVERLAPPING} GROUP BY CAST((began - ?) / ? AS INTEGER)"
    )
    joined = f"({grouped}) JOIN {table} ON {table}.rowid = row"
    query = f"SELECT start, min(last, ?), many, {words} FROM {joined}"
    values = chart.end, camera, chart.start, chart.end, chart.start, chart.column_seconds
    return (Mark(*row) for row in history.database.execute(query, values))


def recent_labels(history: History) -> set[str]:
    rows = history.database.execute("SELECT tally FROM tallies ORDER BY block DESC LIMIT 2000")
    return {label for (tally,) in rows for label in blocks.read_tally(tally)[2]}


def last_seen(history: History, camera: str | None = None) -> float | None:
    """The time of the latest footage in the blocks, of one camera or of any."""
    query = "SELECT max(until) FROM blocks" + " WHERE camera = ?" * bool(camera)
    return history.database.execute(query, [camera] if camera else []).fetchone()[0]  # type: ignore[no-any-return]
